"""Compressed audio and the sound of videos, decoded by FFmpeg and laid on the file's own time axis."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any
from uuid import UUID

import av
import numpy as np
from av.container import InputContainer

from aaitk.audio.recording import RECORDING_MARKS, Recording, block_length, untagged_head
from aaitk.errors import AaitkError

# Only formats that hold their own sound: FFmpeg also knows playlists, which would open other files and hosts.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,nsp,ogg,rm,w64,wav,wv"
)
# Formats whose length FFmpeg reads from the header. In the others it may be an estimate, or count a late start.
STATES_LENGTH = {"ape", "mxf", "wv"}
# Samples that encoding and decoding put before the sound, for files that cannot say so or do not. LAME adds 576 and
# an MP3 decoder 529; AAC needs at least one frame.
USUAL_DELAYS = {"mp3": 1105, "aac": 1024}
JITTER_S = 0.02  # time stamps are rounded, or come from another clock than the samples
RESTART_S = 0.5  # time stamps that go back further than this belong to a second file, joined to the first
MAX_GAP_S = 600
MAX_SHORTFALL_S = 0.15  # a stated length may count the codec's delay and padding

# Before version 19, PyAV refuses a file whose title is not in UTF-8, unless it is given this.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_OGG_PAGE_BYTES = 65307  # at most
_OGG_LAST_PAGE = 4  # a flag
_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


class Media(Recording):
    """Time 0 is where the sound or the picture begins, whichever is first. Gaps in the sound become silence."""

    def __init__(self, stream: IO[bytes], name: str):
        super().__init__(stream, name)
        head = untagged_head(stream)
        with self._opened() as container:
            tracks = container.streams.audio
            if not tracks or not tracks[0].codec_context:
                raise AaitkError(f"{name} has no sound track that can be decoded; give the recording of the sound")
            if len(tracks) > 1:
                self.note(f"has {len(tracks)} sound tracks, of which the first is used; export another to use that")
            self._format = container.format.name.partition(",")[0]
            first = next(self._frames(container), None)
            if first is None:
                raise self.truncated("none of its sound can be decoded")
            self.rate, self._layout, self.channels = first.sample_rate, first.layout, first.layout.nb_channels
            has_tag = self._format == "mp3" and any(mark in head[:64] for mark in (b"Xing", b"Info", b"VBRI"))
            self._states_length = has_tag or self._format in STATES_LENGTH
            self._origin = min([first.time or 0.0, *_picture_starts(container)])
            kind = tracks[0].codec_context.codec.canonical_name if self._format == "wav" else self._format
            self._delay = 0 if tracks[0].start_time else USUAL_DELAYS.get(kind, 0)
            is_live = self._format == "mpegts" or not container.duration
        if self._delay:
            milliseconds = 1000 * self._delay / self.rate
            self.note(f"does not state its encoder's delay; the usual {milliseconds:.0f} ms are taken off its start")
        if is_cut(self._format, stream):
            if not is_live:
                raise self.truncated("it ends in the middle of its data")
            self.note("is truncated, as when a recorder is stopped abruptly; all that it holds is read")
        elif lacks_end_mark(self._format, stream):  # some messaging apps never write one
            self.note("has no mark at its end, so it may be truncated; all that it holds is read")

    @cached_property
    def length(self) -> int:  # type: ignore[override]
        return sum(map(len, self._pieces()))

    def blocks(self) -> Iterator[np.ndarray]:
        held, count = [], 0
        for piece in self._pieces():
            held.append(piece)
            count += len(piece)
            if count >= block_length(self.channels):
                yield np.concatenate(held)
                held, count = [], 0
        if held:
            yield np.concatenate(held)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        self._stream.seek(0)
        # FFmpeg gets the open file and no protocol, so it can open nothing by itself.
        options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
        try:
            container = av.open(self.lenient_stream(), "r", container_options=options, **_ANY_TAGS)
        except av.FFmpegError as error:
            if RECORDING_MARKS.match(untagged_head(self._stream)):
                raise self.truncated("its header or its index cannot be read") from error
            raise AaitkError(f"cannot read {self.name} as audio (its format is unknown); convert it to wav") from error
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise self.truncated(str(error.strerror)) from error

    def _frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        """Those of the first sound track. Meanwhile `_end`, in its units of time, and `_packets` follow it."""
        self._end = self._packets = self._undecoded = 0
        track = container.streams.audio[0]
        if self._format == "caf" and track.codec_context.name == "alac":
            track.codec_context.options = {"flags2": "+skip_manual"}  # or a last frame with no padding is trimmed
        for packet in container.demux(track):
            self._packets += 1
            if packet.pts is not None and not packet.is_corrupt:
                self._end = max(self._end, packet.pts + (packet.duration or 0))
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self._undecoded += 1

    def _pieces(self) -> Iterator[np.ndarray]:
        """(samples, channels) pieces that follow each other without a break, from time 0."""
        with self._opened() as container:
            origin, position, surplus, filled = self._origin, 0, self._delay, 0
            for number, (time, samples) in enumerate(self._converted(self._frames(container))):
                gap = 0 if time is None else round((time - origin) * self.rate) - position
                if gap < -RESTART_S * self.rate:
                    origin += gap / self.rate
                elif gap > MAX_GAP_S * self.rate:
                    raise self.truncated(f"its sound stops for {gap / self.rate:.0f} s at {position / self.rate:.1f} s")
                elif abs(gap) > JITTER_S * self.rate or not number:
                    yield from self._silence(gap)
                    position, surplus = position + gap, surplus + max(-gap, 0)
                    filled += max(gap, 0) if number else 0
                yield samples[surplus : self._unpadded(container, position, len(samples))]
                position, surplus = position + len(samples), max(surplus - len(samples), 0)
            self._check_length(container)
        if self._undecoded:
            self.note(f"has damage, or a join, in {self._undecoded} of its frames; that much is read as silence")
        elif filled:
            self.note(f"has gaps of {filled / self.rate:.2f} s in all in its sound, which are read as silence")

    def _converted(self, frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float | None, np.ndarray]]:
        """Each frame's time and its (samples, channels), as the first frame has them: joined files may differ."""
        form, converter, is_timed = None, av.AudioResampler(), True
        for frame in frames:
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                converter = av.AudioResampler("flt", self._layout, self.rate)
            # A bare MP3 or AAC stream has no time stamps. FFmpeg makes some up, which go wrong if the rate changes.
            is_timed &= self._format not in USUAL_DELAYS or frame.sample_rate == self.rate
            time = frame.time if is_timed else None
            for converted in converter.resample(frame):
                yield time, converted.to_ndarray().reshape(-1, self.channels)
                time = None

    def _unpadded(self, container: InputContainer, position: int, samples: int) -> int:
        """How many of a frame's samples are sound. An MP4 states where that ends, and its last frame runs past."""
        track = container.streams.audio[0]
        # The frames of a fragmented file are not counted, and its stated length is rough.
        if self._format != "mov" or not (track.frames and track.duration and track.time_base):
            return samples
        end = float(((track.start_time or 0) + track.duration) * track.time_base)
        left = round((end - self._origin) * self.rate) - position
        return left if 0 < left < samples and self._packets >= track.frames else samples

    def _silence(self, samples: int) -> Iterator[np.ndarray]:
        for first in range(0, samples, self.rate):
            yield np.zeros((min(self.rate, samples - first), self.channels), np.float32)

    def _check_length(self, container: InputContainer) -> None:
        track = container.streams.audio[0]
        if self._states_length and track.duration and track.time_base:
            stated, held = (float(n * track.time_base) for n in (track.duration, self._end - (track.start_time or 0)))
            if held < stated - MAX_SHORTFALL_S:
                raise self.truncated(f"it holds {held:.2f} of its {stated:.2f} s")


def _picture_starts(container: InputContainer) -> Iterator[float]:
    for track in container.streams.video:
        is_cover = track.disposition & av.stream.Disposition.attached_pic
        if track.start_time is not None and track.time_base and not is_cover:
            yield float(track.start_time * track.time_base)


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
