"""Audio as the models take it: one channel at 16 kHz, float32, with full scale at 1.

Channels are counted from 1 and never averaged, since the other one is often a sync signal. A path is only ever
a file's name; `read_command` alone runs anything.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.io.recording import Recording
from aaitk.io.streams import open_file, open_input

LOWEST_RATE, HIGHEST_RATE = 4_000, 384_000  # Hz
# A channel is silent if its swing is under both of these.
AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".nist", ".aif", ".aiff", ".aifc", ".au", ".w64")
SILENT_SWING = 0.006  # peak to peak, so peaks of -50 dB full scale
SILENT_SHARE = 0.1  # of the widest swing of any channel


def read_audio(path: Path | str, channel: int | None = None) -> np.ndarray:
    """(samples,) at 16 kHz, from the given channel or else the first that is not silent."""
    return _joined(read_blocks(path, channel))


def read_blocks(path: Path | str, channel: int | None = None) -> Iterator[np.ndarray]:
    """What `read_audio` gives, in pieces, so that memory does not grow with the recording."""
    with _opened(path) as recording:
        yield from _resampled(_one_channel(recording, channel), recording.rate, recording.name)


def read_native(path: Path | str, channel: int | None = None) -> tuple[np.ndarray, int]:
    """(samples,) at the file's own rate, and that rate in Hz."""
    with _opened(path) as recording:
        return _joined(_one_channel(recording, channel)), recording.rate


def read_command(command: str, channel: int | None = None) -> np.ndarray:
    """(samples,) at 16 kHz, from the audio file that the shell command of a `wav.scp` prints. It ends with `|`."""
    with open_input(command) as output:
        stream = io.BytesIO(output.read())
    recording = Recording(stream, f"the output of `{command}`")
    return _joined(_resampled(_one_channel(recording, channel), recording.rate, recording.name))


def duration(path: Path | str) -> float:
    """Seconds. The file is decoded only if its header does not say."""
    with _opened(path) as recording:
        _check_rate(recording.rate, recording.name)
        return recording.length / recording.rate


def to_model_rate(samples: np.ndarray, rate: float, channel: int | None = None) -> np.ndarray:
    """(n,) or (n, channels) samples in memory to (samples,) at 16 kHz. Integers are scaled by their type's range."""
    name = "the audio"
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < samples.shape[1] <= 64):
        raise AaitkError(f"{name} has shape {samples.shape}; give (samples,) or (samples, channels)")
    if samples.dtype.kind in "iu":
        half_range = 2.0 ** (8 * samples.dtype.itemsize - 1)
        samples = samples / half_range - (samples.dtype.kind == "u")
    block = np.asarray(samples[:, None] if samples.ndim == 1 else samples, np.float32)
    column = _choose_column([block], block.shape[1], channel, name)
    return _joined(_resampled([_finite(block[:, column], name)], rate, name))


@contextmanager
def _opened(path: Path | str) -> Iterator[Recording]:
    with open_file(path) as stream:
        yield Recording(stream if stream.seekable() else io.BytesIO(stream.read()), str(path))


def _one_channel(recording: Recording, channel: int | None) -> Iterator[np.ndarray]:
    column = _choose_column(recording.blocks(), recording.channels, channel, recording.name)
    for block in recording.blocks():
        yield _finite(block[:, column], recording.name)


def _choose_column(blocks: Iterable[np.ndarray], channels: int, channel: int | None, name: str) -> int:
    if channel is not None:
        if not 1 <= channel <= channels:
            raise AaitkError(f"{name} has no channel {channel}; it has {channels}, counted from 1")
        return channel - 1
    if channels == 1:
        return 0
    swing = np.zeros(channels)
    for block in blocks:
        if len(block):
            with np.errstate(invalid="ignore"):
                swing = np.maximum(swing, [np.ptp(samples) for samples in block.T])
            if not swing[0] < SILENT_SWING:
                return 0
    return int(np.argmin(swing < np.fmin(SILENT_SWING, SILENT_SHARE * swing.max())))


def _finite(samples: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise AaitkError(f"{name} has samples that are NaN or infinite; export it again, or set them to zero")
    return np.ascontiguousarray(samples)


def _check_rate(rate: float, name: str) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise AaitkError(f"{name} has a rate of {rate:g} Hz; speech at {LOWEST_RATE} to {HIGHEST_RATE} Hz is needed")


def _resampled(blocks: Iterable[np.ndarray], rate: float, name: str) -> Iterator[np.ndarray]:
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    _check_rate(rate, name)
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    for block in blocks:
        yield resampler.resample_chunk(block)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _joined(blocks: Iterable[np.ndarray]) -> np.ndarray:
    parts = list(blocks) or [np.zeros(0, np.float32)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
