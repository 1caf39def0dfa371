"""Decoding an audio file block by block, and noticing when it has been cut short."""

import io
import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from aaitk.errors import AaitkError

BLOCK_VALUES = 2**20
# How the commonest kinds begin. Photographs have an `ftyp` too, with other brands.
RECORDING_MARKS = re.compile(
    rb"(RIFF|RF64)....(WAVE|AVI )|FORM....AIF|fLaC|OggS|NIST_1A|caff\0|#!AMR|\x1a\x45\xdf\xa3"
    rb"|....ftyp(M4|mp4|iso|qt|3g|dash)|ID3[\2-\4]|\xff[\xf1\xf3\xfb]",
    re.DOTALL,
)
_BUFFER_BYTES = 4096
_PCM = 1  # the format tag of integer samples
_MPEG_TAGS = (0x50, 0x55)
_CHUNK_NAME = re.compile(rb"[A-Za-z0-9_ ]{4}")
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")


def begins_like_a_recording(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file():  # opening a named pipe would wait for ever
            with file.open("rb") as stream:
                return bool(RECORDING_MARKS.match(stream.read(16)))
    return False


class Recording(ABC):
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
    """The file is not one for `SoundFile`."""


def block_length(channels: int) -> int:
    return BLOCK_VALUES // channels


def untagged_head(stream: IO[bytes]) -> bytes:
    """The first 4 KiB after any ID3 tags."""
    start = stream.seek(0)
    while (head := stream.read(2**12)).startswith(b"ID3"):
        start = stream.seek(start + 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:10])))
    return head.lstrip(b"\0") if start else head


class _Wav(NamedTuple):
    encoding: int
    channels: int
    rate: int  # Hz
    bits: int
    start: int  # where the samples begin, bytes
    size: int  # of the samples, bytes
    states_size: bool


class SoundFile(Recording):
    """wav, FLAC, AIFF, SPHERE and the other lossless formats of libsndfile."""

    def __init__(self, stream: IO[bytes], name: str):
        super().__init__(stream, name)
        wav = self._wav_header()
        # The usual kind of wav needs no library, and reading it directly is several times quicker.
        self._plain = wav if wav and (wav.encoding, wav.bits) == (_PCM, 16) and wav.channels else None
        if self._plain:
            self.rate, self.channels = self._plain.rate, self._plain.channels
            self.length = self._plain.size // (2 * self.channels)
            return
        head = untagged_head(stream)
        # libsndfile knows these too, but it can stop early without a word.
        if head.startswith((b"OggS", b"\xff")) or (wav and wav.encoding in _MPEG_TAGS):
            raise OtherFormat
        if wav and not wav.states_size:
            stream.seek(0)
            self._stream = io.BytesIO(stream.read())
            self._stream.seek(wav.start - 4)
            self._stream.write(struct.pack("<I", min(wav.size, 2**32 - 1)))
        self._inspect(head)

    def blocks(self) -> Iterator[np.ndarray]:
        step = block_length(self.channels)
        if not self._plain:
            count = 0
            for block in self._decode(step):
                count += len(block)
                yield block
            if count < self.length:
                raise self.truncated(f"it holds {count} of its {self.length} samples")
            if self._format == "FLAC":
                self._refuse_a_second_flac()
            return
        self._stream.seek(self._plain.start)
        for first in range(0, self.length, step):
            data = self._stream.read(min(step, self.length - first) * self.channels * 2)
            block = np.frombuffer(data, "<i2").astype(np.float32)
            block *= 2.0**-15
            yield block.reshape(-1, self.channels)

    def _wav_header(self) -> _Wav | None:
        stream = self._stream
        end = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        head = stream.read(12)
        if not head:
            raise AaitkError(f"{self.name} is empty; copy or record it again")
        if head[:4] != b"RIFF" or head[8:] != b"WAVE":
            return None
        layout = None
        while len(chunk := stream.read(8)) == 8:
            kind, size = struct.unpack("<4sI", chunk)
            start = stream.tell()
            if kind == b"fmt " and len(fields := stream.read(16)) == 16:
                layout = struct.unpack("<HHI6xH", fields)
            elif kind == b"data" and layout:
                encoding, channels, rate, bits = layout
                true_size = self._true_size(size, start, end, head)
                return _Wav(encoding, channels, rate, bits, start, true_size, true_size == size)
            stream.seek(start + size + size % 2)
        raise self.truncated("it ends before its samples begin")

    def _true_size(self, stated: int, start: int, end: int, head: bytes) -> int:
        """How many bytes of samples a wav has, when they begin at `start` in a file of `end` bytes."""
        held = end - start
        if 0 < stated <= held:
            if stated == held or not self._samples_follow(start + stated, end):
                return stated
            self.note(f"holds {held} bytes of samples, though its header says {stated}; all are read")
            return held
        if _is_placeholder(stated):
            return held
        # Some programs count the header among the samples.
        if stated in (end, end - 8) or (int.from_bytes(head[4:8], "little") == end - 8 and stated - held <= start):
            return held
        # Recorders such as the NDI Wave's can stop without writing out their last buffer.
        if end % _BUFFER_BYTES == 0 and stated - held < min(_BUFFER_BYTES, stated / 100):
            self.note(f"lacks its last {stated - held} bytes of samples; reading the rest")
            return held
        raise self.truncated(f"it holds {held} of its {stated} bytes of samples")

    def _samples_follow(self, position: int, end: int) -> bool:
        """Whether more sound lies after the stated samples, as when a recorder died before it updated the header."""
        self._stream.seek(position)
        rest = self._stream.read(_BUFFER_BYTES).lstrip(b"\0")
        if rest.startswith(b"RIFF"):
            raise self._joined()
        is_chunk = _CHUNK_NAME.match(rest) and int.from_bytes(rest[4:8], "little") <= end - position
        return end - position > _BUFFER_BYTES and bool(rest) and not (is_chunk or rest.startswith((b"ID3", b"APETAG")))

    def _refuse_a_second_flac(self) -> None:
        starts, data = 0, b""
        self._stream.seek(0)
        while more := self._stream.read(2**18):
            data = data[-7:] + more
            starts += len(_FLAC_START.findall(data))
        if starts > 1:
            raise self._joined()

    def _joined(self) -> AaitkError:
        return AaitkError(f"{self.name} is several files joined byte by byte; give the parts, or join them with sox")

    def _inspect(self, head: bytes) -> None:
        import soundfile

        try:
            info = soundfile.info(self.lenient_stream())
        except soundfile.LibsndfileError as error:
            if head.startswith(b"NIST") and b"shorten" in head:
                raise AaitkError(f"{self.name} is compressed with shorten; unpack it with sph2pipe") from error
            raise OtherFormat from error
        self.rate, self.channels, self.length, self._format = info.samplerate, info.channels, info.frames, info.format
        if self._format == "MP3":
            raise OtherFormat
        if self.length == 2**63 - 1:  # a FLAC made in a pipe
            self.length = sum(map(len, self._decode(block_length(self.channels))))
        # libsndfile takes the length of these formats from the size of the file, whatever the header says.
        count = re.search(rb"sample_count -i (\d+)", head) if info.format == "NIST" else None
        if count and int(count[1]) > self.length:
            raise self.truncated(f"it holds {self.length} of its {int(count[1])} samples")
        sizes = re.search(r"(?:SSND|data|Data Size|Riff size|riff) +: (\d+) \(should be (\d+)\)", info.extra_info)
        if sizes and int(sizes[1]) > int(sizes[2]) and not _is_placeholder(int(sizes[1])):
            raise self.truncated(f"it holds {sizes[2]} of its {sizes[1]} bytes")

    def _decode(self, step: int) -> Iterator[np.ndarray]:
        import soundfile

        class Sequential(soundfile.SoundFile):
            """soundfile seeks after each read of a seekable file, which fails in a FLAC that states no length."""

            def seekable(self) -> bool:
                return False

        count = 0
        try:
            with Sequential(self.lenient_stream()) as sound:
                while len(block := sound.read(min(step, self.length - count), "float32", always_2d=True)):
                    count += len(block)
                    yield block
        except soundfile.LibsndfileError as error:
            raise self.truncated(error.error_string.rstrip(".")) from error


def _is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts 0 or about 2 or 4 GiB there."""
    return not size or any(abs(size - usual) <= 2**16 for usual in (0x7F000000, 2**31, 2**32))
