"""Decoding an audio file block by block, and noticing when it has been cut short."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from aaitk.errors import AaitkError

BLOCK_VALUES = 2**20
# How the commonest kinds begin. Photographs have an `ftyp` too, with other brands.
RECORDING_MARKS = re.compile(
    rb"(RIFF|RF64)....(WAVE|AVI )|FORM....AIF|fLaC|OggS|NIST_1A|caff\0|#!AMR|\x1a\x45\xdf\xa3"
    rb"|....ftyp(M4|mp4|iso|qt|3g|dash)|ID3[\2-\4]|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfd]",
    re.DOTALL,
)
JOINED = "is several files joined byte by byte; give the parts, or join them with sox"
_BUFFER_BYTES = 4096
_CHUNK_NAME = re.compile(rb"[A-Za-z0-9_ ]{4}")
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")


def begins_like_a_recording(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file():  # opening a named pipe would wait for ever
            with file.open("rb") as stream:
                return bool(RECORDING_MARKS.match(stream.read(16)))
    return False


class Decoder(ABC):
    """The audio in a seekable stream. `name` is for messages."""

    rate: int  # Hz
    channels: int
    length: int  # samples a channel

    def __init__(self, stream: IO[bytes], name: str):
        self.name = name
        self.notes: list[str] = []  # what the user should be told of it; reading it to its end may add some
        self._stream = stream

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) float32 blocks from the start, with full scale at 1."""

    @property
    def block_length(self) -> int:
        return BLOCK_VALUES // self.channels

    def note(self, predicate: str) -> None:
        if (sentence := f"{self.name} {predicate}") not in self.notes:
            self.notes.append(sentence)

    def truncated(self, evidence: str) -> AaitkError:
        return AaitkError(f"{self.name} is truncated or damaged ({evidence}); copy or download it again")

    def lenient_stream(self) -> Any:
        self._stream.seek(0)
        return _Lenient(self._stream)


class _Lenient:
    """A stream for a C library, which seeks wherever a header points and cannot take an exception for an answer."""

    def __init__(self, stream: Any) -> None:
        self.read, self.readinto, self.tell, self._seek = stream.read, stream.readinto, stream.tell, stream.seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with suppress(OSError, OverflowError, ValueError):
            self._seek(offset, whence)
        return self.tell()


class OtherFormat(Exception):
    """The file is one for FFmpeg. The arguments are what has been noted of it so far."""


def wav_chunks(stream: IO[bytes]) -> tuple[bytes, int | None]:
    """Reads on from a wav's twelfth byte to its samples. Gives its `fmt ` chunk, and their stated size."""
    layout = b""
    while len(head := stream.read(8)) == 8:
        size = int.from_bytes(head[4:], "little")
        if head.startswith(b"data"):
            return layout, size
        content = stream.read(size + size % 2)
        layout = content if head.startswith(b"fmt ") else layout
    return layout, None


def is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts 0 or about 2 or 4 GiB there."""
    return not size or any(abs(size - usual) <= 2**16 for usual in (0x7F000000, 2**31, 2**32))


class SoundFile(Decoder):
    """wav, FLAC, AIFF, SPHERE and the other lossless formats of libsndfile.

    Where a header and the file's size disagree, libsndfile reads the lesser without a word. That is checked here.
    """

    def __init__(self, stream: IO[bytes], name: str):
        import soundfile

        super().__init__(stream, name)
        end, head = stream.seek(0, io.SEEK_END), self.lenient_stream().read(1024)
        if not head:
            raise AaitkError(f"{name} is empty; copy or record it again")
        is_wav = head[:4] + head[8:12] == b"RIFFWAVE"
        # libsndfile knows Ogg and MP3 too, but it can stop early in them.
        if head.startswith((b"OggS", b"ID3", b"\xff")) or (is_wav and self._outruns_its_header(end)):
            raise OtherFormat(*self.notes)
        try:
            self._info = info = soundfile.info(self.lenient_stream())
        except soundfile.LibsndfileError as error:
            if head.startswith(b"NIST") and b"shorten" in head:
                raise AaitkError(f"{name} is compressed with shorten; unpack it with sph2pipe") from error
            raise OtherFormat from error
        self.rate, self.channels, self.length = info.samplerate, info.channels, info.frames
        if "MPEG" in info.subtype or self.length == 2**63 - 1:  # a FLAC made in a pipe states no length
            raise OtherFormat
        count = re.search(rb"sample_count -i (\d+)", head) if info.format == "NIST" else None
        if count and int(count[1]) > self.length:
            raise self.truncated(f"it holds {self.length} of its {int(count[1])} samples")
        sizes = re.search(r"(?:SSND|data|Data Size|Riff size|riff) +: (\d+) \(should be (\d+)\)", info.extra_info)
        if sizes and not is_wav and int(sizes[1]) > int(sizes[2]) and not is_placeholder(int(sizes[1])):
            raise self.truncated(f"it holds {sizes[2]} of its {sizes[1]} bytes")

    def blocks(self) -> Iterator[np.ndarray]:
        import soundfile

        count = 0
        dtype, scale = ("int16", 2.0**-15) if self._info.subtype == "PCM_16" else ("float32", 1)  # twice as quick
        try:
            with soundfile.SoundFile(self.lenient_stream()) as sound:
                while len(block := sound.read(self.block_length, dtype, always_2d=True)):
                    count += len(block)
                    yield block * np.float32(scale)
        except soundfile.LibsndfileError as error:
            raise self.truncated(error.error_string.rstrip(".")) from error
        if count < self.length:
            raise self.truncated(f"it holds {count} of its {self.length} samples")
        if self._info.format == "FLAC":  # libsndfile has read a little past its end, where another may begin
            self._stream.seek(max(self._stream.tell() - 2**16, 64))
            if _FLAC_START.search(self._stream.read(2**17)):
                raise AaitkError(f"{self.name} {JOINED}")

    def _outruns_its_header(self, end: int) -> bool:
        """Whether a wav of `end` bytes holds more samples than it states, as when its recorder died."""
        self._stream.seek(12)
        stated, start = wav_chunks(self._stream)[1], self._stream.tell()
        if stated is None:
            raise self.truncated("it ends before its samples begin")
        held = end - start
        if stated > held and not is_placeholder(stated) and stated not in (end, end - 8):  # some count the header too
            # Recorders such as the NDI Wave's can stop without writing out their last buffer.
            if end % _BUFFER_BYTES or stated - held >= min(_BUFFER_BYTES, stated / 100):
                raise self.truncated(f"it holds {held} of its {stated} bytes of samples")
            self.note(f"lacks its last {stated - held} bytes of samples; reading the rest")
        self._stream.seek(start + stated)
        rest = self._stream.read(_BUFFER_BYTES).lstrip(b"\0")
        if rest.startswith(b"RIFF"):
            raise AaitkError(f"{self.name} {JOINED}")
        is_chunk = _CHUNK_NAME.match(rest) and int.from_bytes(rest[4:8], "little") <= held - stated
        if stated and rest and held - stated > _BUFFER_BYTES and not (is_chunk or rest.startswith((b"ID3", b"APETAG"))):
            self.note(f"holds {held} bytes of samples, though its header says {stated}; all are read")
            return True
        return held > stated == 0
