"""Audio that arrives through a pipe: one channel of 16-bit samples, bare or after a wav's header."""

import struct
from collections.abc import Iterator
from io import BufferedIOBase

import numpy as np

from aaitk.audio.recording import RECORDING_MARKS, is_placeholder, wav_chunks
from aaitk.errors import AaitkError, logger

READ_BYTES = 65536  # at most; a read takes whatever has arrived
JUDGED_SAMPLES, JUDGED_TIMES = 4096, 20  # bare samples are judged so many at a time, until so many times held sound
SOUND = 100  # the standard deviation of samples that count as sound: 50 dB below full scale
REMEDY = "give one channel of 16-bit samples, as `ffmpeg -i FILE -f s16le -ar 16000 -ac 1 -` does"


class LiveAudio:
    """`rate` is in Hz, or None if there is no header to state it. `name` is for messages."""

    def __init__(self, source: BufferedIOBase, name: str) -> None:
        self._source, self._name, self._pending = source, name, source.read(12)
        self.rate: int | None = None
        self._left = 2**62  # bytes
        mark = RECORDING_MARKS.match(self._pending)
        if self._pending[:4] + self._pending[8:] == b"RIFFWAVE":
            layout, size = wav_chunks(source)  # type: ignore[arg-type]
            channels, self.rate, bits = struct.unpack_from("<2xHI6xH", layout.ljust(16, b"\0"))
            if (channels, bits) != (1, 16):
                raise AaitkError(f"{name} is a wav of {channels} x {bits} bits; {REMEDY}")
            self._pending, self._left = b"", self._left if size is None or is_placeholder(size) else size
        elif mark and (mark.end() > 2 or self._recurs(mark[0])):
            raise AaitkError(f"{name} is an audio file, not raw PCM or a wav; {REMEDY}")

    def _recurs(self, mark: bytes) -> bool:
        """The two bytes that begin each frame of an MP3 are also a possible sample."""
        self._pending += self._source.read(2**13)
        return self._pending.count(mark) > 4

    def __iter__(self) -> Iterator[np.ndarray]:
        """(samples,) int16, as soon as they arrive."""
        unjudged, times = np.empty(0, np.int16), 0 if self.rate else JUDGED_TIMES
        while (received := self._source.read1(min(READ_BYTES, self._left))) or len(self._pending) > 1:
            pending, self._left = self._pending + received, self._left - len(received)
            samples = np.frombuffer(pending, "<i2", len(pending) // 2)
            self._pending = pending[samples.nbytes :]
            unjudged = np.concatenate([unjudged, samples]) if times else unjudged
            while times and len(unjudged) >= JUDGED_SAMPLES:
                judged, unjudged = np.split(unjudged, [JUDGED_SAMPLES])
                if kind := other_encoding(judged):
                    raise AaitkError(f"{self._name} seems to hold {kind}; {REMEDY}")
                times -= judged.std() > SOUND
            yield samples
        if self._pending:
            logger.warning("%s ended in the middle of a sample; %s", self._name, REMEDY)


def other_encoding(samples: np.ndarray) -> str | None:
    """What an even number of int16 are, if they cannot be one channel of sound."""
    values = samples - samples.mean()
    if values.std() <= SOUND:
        return None
    upper = samples[1::2][samples[1::2] != 0]  # of a float: its sign, and an exponent that hardly varies
    if len(upper) and upper.std() > 2**12 and np.mean(upper & 0x7000 == 0x3000) > 0.99:
        return "32-bit floats"
    steps, is_clipped = np.diff(values) ** 2, np.mean(np.abs(samples / 2**15) > 0.998) > 0.01
    if np.mean(steps > 2**28) > 0.3 and not is_clipped:
        return "compressed audio, or samples of another width or byte order"
    # Two channels that are alike step in pairs. Two that differ mirror their low frequencies at the very top.
    bands = (np.abs(np.fft.rfft(values * np.hanning(len(values)))[:-1]) ** 2).reshape(16, -1).sum(axis=1)
    is_mirrored = bands[-1] > max(30 * bands[11:14].mean(), bands.sum() / 1000) and bands[0] > bands[-1] / 2
    quieter, louder = sorted(values.reshape(-1, 2).std(axis=0))
    return "two channels" if steps[::2].sum() < steps[1::2].sum() / 4 or is_mirrored or quieter < louder / 4 else None
