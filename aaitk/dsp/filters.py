"""For trajectories: the fixed low-pass filter of targets and outputs, and reading them off at given times."""

import numpy as np

from aaitk.dsp.clock import FRAME_RATE

TAPS = 51

ZERO_CROSSINGS = 4


def lowpass_kernel(cutoff_hz: float) -> np.ndarray:
    """(51,) Hann-windowed sinc with unit gain, for signals at the frame rate."""
    kernel = np.sinc(2 * cutoff_hz / FRAME_RATE * (np.arange(TAPS) - TAPS // 2)) * np.hanning(TAPS)
    return kernel / kernel.sum()


def lowpass(values: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """Filter (frames, channels) values. The end frames are held, so the edges keep their level."""
    held = np.pad(values, ((TAPS // 2, TAPS // 2), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(held, TAPS, axis=0) @ lowpass_kernel(cutoff_hz)


def sample_at(values: np.ndarray, rate: float, times: np.ndarray) -> np.ndarray:
    """(samples, channels) values at `rate` Hz, band-limited to the frame rate and read at `times` in seconds.

    The end samples are held and the weights sum to one, so levels are kept and the edges do not ring.
    """
    stretch = max(1.0, rate / FRAME_RATE)
    reach = int(np.ceil(ZERO_CROSSINGS * stretch))
    positions = times * rate
    below = np.floor(positions).astype(int)
    total = np.zeros((len(times), values.shape[1]))
    weights = np.zeros((len(times), 1))
    for offset in range(1 - reach, reach + 1):
        distance = ((below + offset - positions) / stretch)[:, None]
        weight = np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / ZERO_CROSSINGS, -1, 1)) ** 2
        total += weight * values[np.clip(below + offset, 0, len(values) - 1)]
        weights += weight
    return total / weights
