"""Decoding an audio file block by block, and noticing when it has been cut short."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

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


class Sound(NamedTuple):
    rate: float  # Hz
    channels: int
    length: int | None  # samples a channel, if they are known without decoding them
    blocks: Callable[[], Iterable[np.ndarray]]  # (samples, channels) float32 from the start, with full scale at 1

    @classmethod
    def of(cls, samples: np.ndarray, rate: float) -> "Sound":
        """From (samples,) or (samples, channels)."""
        block = samples[:, None] if samples.ndim == 1 else samples
        return cls(rate, block.shape[1], len(block), lambda: [block])


class OpenFile:
    """A seekable stream, for a C library that seeks wherever a header points and cannot take an exception.

    `note` is given the rest of any sentence that the user should read about the file.
    """

    def __init__(self, stream: Any, name: str, note: Callable[[str], object]) -> None:
        self.read, self.readinto, self.tell, self._seek = stream.read, stream.readinto, stream.tell, stream.seek
        self.label, self.note, self.size = name, note, self.seek(0, io.SEEK_END)  # libraries would open a `name`
        self.is_on_disk = not isinstance(stream, io.BytesIO)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with suppress(OSError, OverflowError, ValueError):
            self._seek(offset, whence)
        return self.tell()

    def at(self, position: int) -> Any:
        self.seek(max(position, 0))
        return self

    def truncated(self, evidence: str) -> AaitkError:
        return AaitkError(f"{self.label} is truncated or damaged ({evidence}); copy or download it again")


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


def lossless(file: OpenFile) -> Sound | None:
    """wav, FLAC, AIFF, SPHERE and the others that libsndfile reads. None means that the file is one for FFmpeg.

    Where a header and the file's size disagree, libsndfile reads the lesser without a word. That is checked here.
    """
    import soundfile

    if not (head := file.at(0).read(1024)):
        raise AaitkError(f"{file.label} is empty; copy or record it again")
    is_wav = head[:4] + head[8:12] == b"RIFFWAVE"
    # libsndfile knows Ogg and MP3 too, but it can stop early in them.
    if head.startswith((b"OggS", b"ID3", b"\xff")) or (is_wav and _outruns_its_header(file)):
        return None
    try:
        # By name it is twice as quick, and lets other threads run. Other endings would make it guess at a format.
        is_named = file.is_on_disk and file.label.isascii() and file.label.endswith(".wav")
        sound = soundfile.SoundFile(file.label if is_named else file.at(0))
    except soundfile.LibsndfileError as error:
        if head.startswith(b"NIST") and b"shorten" in head:
            raise AaitkError(f"{file.label} is compressed with shorten; unpack it with sph2pipe") from error
        return None
    if "MPEG" in sound.subtype or sound.frames == 2**63 - 1:  # a FLAC made in a pipe states no length
        return None
    count = re.search(rb"sample_count -i (\d+)", head) if sound.format == "NIST" else None
    if count and int(count[1]) > sound.frames:
        raise file.truncated(f"it holds {sound.frames} of its {int(count[1])} samples")
    sizes = re.search(r"(?:SSND|data|Data Size|Riff size|riff) +: (\d+) \(should be (\d+)\)", sound.extra_info)
    if sizes and not is_wav and int(sizes[1]) > int(sizes[2]) and not is_placeholder(int(sizes[1])):
        raise file.truncated(f"it holds {sizes[2]} of its {sizes[1]} bytes")
    return Sound(sound.samplerate, sound.channels, sound.frames, partial(_decoded, file, sound))


def _decoded(file: OpenFile, sound: Any) -> Iterator[np.ndarray]:
    import soundfile

    count = 0
    dtype, scale = ("int16", 2.0**-15) if sound.subtype == "PCM_16" else ("float32", 1)  # twice as quick
    try:
        if sound.channels > 1:  # only these are read twice, and some codecs of one channel cannot seek
            sound.seek(0)
        while count < sound.frames and len(block := sound.read(BLOCK_VALUES // sound.channels, dtype, always_2d=True)):
            count += len(block)
            yield block * np.float32(scale)
    except soundfile.LibsndfileError as error:
        raise file.truncated(error.error_string.rstrip(".")) from error
    if count < sound.frames:
        raise file.truncated(f"it holds {count} of its {sound.frames} samples")
    # libsndfile has read a little past a FLAC's end, where another may begin.
    if sound.format == "FLAC" and _FLAC_START.search(file.at(max(file.tell() - 2**16, 64)).read(2**17)):
        raise AaitkError(f"{file.label} {JOINED}")


def _outruns_its_header(file: OpenFile) -> bool:
    """Whether a wav holds more samples than it states, as when its recorder died."""
    stated, start, end = wav_chunks(file.at(12))[1], file.tell(), file.size
    if stated is None:
        raise file.truncated("it ends before its samples begin")
    held = end - start
    if stated > held and not is_placeholder(stated) and stated not in (end, end - 8):  # some count the header too
        # Recorders such as the NDI Wave's can stop without writing out their last buffer.
        if end % _BUFFER_BYTES or stated - held >= min(_BUFFER_BYTES, stated / 100):
            raise file.truncated(f"it holds {held} of its {stated} bytes of samples")
        file.note(f"lacks its last {stated - held} bytes of samples; reading the rest")
    rest = file.at(start + stated).read(_BUFFER_BYTES).lstrip(b"\0")
    if rest.startswith(b"RIFF"):
        raise AaitkError(f"{file.label} {JOINED}")
    is_chunk = _CHUNK_NAME.match(rest) and int.from_bytes(rest[4:8], "little") <= held - stated
    if stated and rest and held - stated > _BUFFER_BYTES and not (is_chunk or rest.startswith((b"ID3", b"APETAG"))):
        file.note(f"holds {held} bytes of samples, though its header says {stated}; all are read")
        return True
    return held > stated == 0
