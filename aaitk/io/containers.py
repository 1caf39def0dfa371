"""Signs that a media file has been cut short, for the formats in which FFmpeg reads up to the cut without a word."""

import io
import struct
from collections.abc import Callable
from typing import IO
from uuid import UUID

_OGG_PAGE_BYTES = 65307  # at most
_OGG_LAST_PAGE = 4  # a flag
_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


def is_cut(container: str, stream: IO[bytes]) -> bool:
    """Whether the file ends inside a part whose size it states. `container` is FFmpeg's name for its format."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return container in _STATED_ENDS and _STATED_ENDS[container](stream, size) > size


def lacks_end_mark(container: str, stream: IO[bytes]) -> bool:
    return container == "ogg" and not _last_ogg_page(stream, stream.seek(0, io.SEEK_END))[1][5] & _OGG_LAST_PAGE


def _last_ogg_page(stream: IO[bytes], size: int) -> tuple[int, bytes]:
    """Where it starts, and at least its 27 bytes of header (RFC 3533)."""
    start = stream.seek(max(size - _OGG_PAGE_BYTES, 0))
    tail = stream.read()
    offset = max(tail.rfind(b"OggS\0"), 0)
    return start + offset, tail[offset:].ljust(27, b"\0")


def _ogg_end(stream: IO[bytes], size: int) -> int:
    start, page = _last_ogg_page(stream, size)
    return start + 27 + page[26] + sum(page[27 : 27 + page[26]])


def _avi_end(stream: IO[bytes], size: int) -> int:
    end = 0
    while (head := stream.read(8)).startswith(b"RIFF") and head[4:] != b"\xff" * 4:  # a large file has several
        end = stream.seek(end + 8 + int.from_bytes(head[4:], "little"))
    return end


def _asf_end(stream: IO[bytes], size: int) -> int:
    properties = stream.read(2**16).partition(_ASF_FILE_PROPERTIES)[2]
    return int.from_bytes(properties[24:32], "little")


def _caf_end(stream: IO[bytes], size: int) -> int:
    end = stream.seek(8)
    while len(head := stream.read(12)) == 12 and (length := struct.unpack(">4xq", head)[0]) >= 0:  # -1 is unknown
        end = stream.seek(min(end + 12 + length, size + 1))
    return end


def _matroska_end(stream: IO[bytes], size: int) -> int:
    """Elements are skipped whole. Those that a live recorder wrote have no size, and are entered (RFC 8794)."""
    end = 0
    while end < size:
        head = stream.read(12).ljust(12, b"\x80")
        id_bytes = 9 - head[0].bit_length()
        size_bytes = 9 - head[id_bytes].bit_length()
        if id_bytes > 4 or size_bytes > 8:  # padding, not an element
            break
        unknown = 2 ** (7 * size_bytes) - 1
        length = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
        end = stream.seek(min(end + id_bytes + size_bytes + (0 if length == unknown else length), size + 1))
    return end


def _mp4_end(stream: IO[bytes], size: int) -> int:
    """Only the boxes that hold the sound and its index count, since phones append data of their own."""
    start = end = 0
    while len(head := stream.read(16)) >= 8:
        length = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if length < 8:  # 0 means up to the end of the file
            break
        start = stream.seek(min(start + length, size + 1))
        end = start if head[4:8] in (b"mdat", b"moov", b"moof") else end
    return end


def _transport_end(stream: IO[bytes], size: int) -> int:
    return min(size + -size % packet for packet in _TRANSPORT_PACKET_BYTES)


_STATED_ENDS: dict[str, Callable[[IO[bytes], int], int]] = {
    "asf": _asf_end,
    "avi": _avi_end,
    "caf": _caf_end,
    "matroska": _matroska_end,
    "mov": _mp4_end,
    "mpegts": _transport_end,
    "ogg": _ogg_end,
}
