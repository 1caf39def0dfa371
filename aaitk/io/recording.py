"""Decoding an audio file block by block, and noticing when it has been cut short."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from aaitk.errors import AaitkError

logger = logging.getLogger(__name__)

BLOCK_VALUES = 2**20
_BUFFER_BYTES = 4096
_PCM = 1  # the format tag of integer samples


class _Wav(NamedTuple):
    encoding: int
    channels: int
    rate: int  # Hz
    bits: int
    start: int  # where the samples begin, bytes
    size: int  # of the samples, bytes
    states_size: bool


class Recording:
    """The audio in a seekable stream. `name` is for messages."""

    rate: int  # Hz
    channels: int
    length: int  # samples a channel

    def __init__(self, stream: IO[bytes], name: str):
        self.name = name
        self._stream = stream
        wav = self._wav_header()
        # The usual kind of wav needs no library, and reading it directly is several times quicker.
        self._plain = wav if wav and (wav.encoding, wav.bits) == (_PCM, 16) and wav.channels else None
        if self._plain:
            self.rate, self.channels = self._plain.rate, self._plain.channels
            self.length = self._plain.size // (2 * self.channels)
            return
        if wav and not wav.states_size:
            stream.seek(0)
            self._stream = io.BytesIO(stream.read())
            self._stream.seek(wav.start - 4)
            self._stream.write(struct.pack("<I", min(wav.size, 2**32 - 1)))
        self._inspect()

    def blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) float32 blocks from the start, with full scale at 1."""
        step = BLOCK_VALUES // self.channels
        if not self._plain:
            count = 0
            for block in self._decode(step):
                count += len(block)
                yield block
            if count < self.length:
                raise self._truncated(f"it holds {count} of its {self.length} samples")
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
                true_size = self._true_size(size, start, end)
                return _Wav(encoding, channels, rate, bits, start, true_size, true_size == size)
            stream.seek(start + size + size % 2)
        raise self._truncated("it ends before its samples begin")

    def _true_size(self, stated: int, start: int, end: int) -> int:
        """How many bytes of samples a wav has, when they begin at `start` in a file of `end` bytes."""
        held = end - start
        if 0 < stated <= held:
            return stated
        # A program that writes to a pipe cannot know the size, and puts 0 or about 2 or 4 GiB there.
        if not stated or min(abs(stated - 2**31), 2**32 - stated) <= 2**16:
            return held
        # Recorders such as the NDI Wave's can stop without writing out their last buffer.
        if end % _BUFFER_BYTES == 0 and stated - held < min(_BUFFER_BYTES, stated / 100):
            logger.warning("%s lacks its last %d bytes of samples; reading the rest", self.name, stated - held)
            return held
        raise self._truncated(f"it holds {held} of its {stated} bytes of samples")

    def _inspect(self) -> None:
        import soundfile

        self._stream.seek(0)
        tag = self._stream.read(10)
        tag_size = sum(byte << 7 * (3 - i) for i, byte in enumerate(tag[6:])) if tag.startswith(b"ID3") else 0
        self._stream.seek(tag_size)
        head = self._stream.read(2**12)
        self._stream.seek(0)
        try:
            info = soundfile.info(self._stream)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            remedy = "unpack it with sph2pipe" if b"shorten" in head else "convert it to wav or FLAC"
            raise AaitkError(f"cannot read {self.name} as audio ({cause}); {remedy}") from error
        self.rate, self.channels, self.length = info.samplerate, info.channels, info.frames
        # Only a Xing or Info frame states an MP3's length. A FLAC made in a pipe has none, shown as 2**63 - 1.
        estimated = info.format == "MP3" and b"Xing" not in head and b"Info" not in head
        if estimated or self.length == 2**63 - 1:
            self.length = sum(map(len, self._decode(BLOCK_VALUES // self.channels)))
            if self.length == info.frames and len(self._stream.read(_BUFFER_BYTES)) == _BUFFER_BYTES:
                # libsndfile stopped at its estimate, with sound still to come.
                raise AaitkError(f"{self.name} is an MP3 that does not state its length; convert it to wav or FLAC")
        # libsndfile takes the length of these formats from the size of the file, whatever the header says.
        count = re.search(rb"sample_count -i (\d+)", head) if info.format == "NIST" else None
        if count and int(count[1]) > self.length:
            raise self._truncated(f"it holds {self.length} of its {int(count[1])} samples")
        sizes = re.search(r"(?:SSND|data|Data Size|Riff size) +: (\d+) \(should be (\d+)\)", info.extra_info)
        if sizes and int(sizes[1]) > int(sizes[2]):
            raise self._truncated(f"it holds {sizes[2]} of its {sizes[1]} bytes")

    def _decode(self, step: int) -> Iterator[np.ndarray]:
        import soundfile

        class Sequential(soundfile.SoundFile):
            """soundfile seeks after each read of a seekable file, which makes an MP3 decoder lose its place."""

            def seekable(self) -> bool:
                return False

        self._stream.seek(0)
        count = 0
        try:
            with Sequential(self._stream) as sound:
                while len(block := sound.read(min(step, self.length - count), "float32", always_2d=True)):
                    count += len(block)
                    yield block
        except soundfile.LibsndfileError as error:
            raise self._truncated(error.error_string.rstrip(".")) from error

    def _truncated(self, evidence: str) -> AaitkError:
        return AaitkError(f"{self.name} is truncated or damaged ({evidence}); copy or download it again")
