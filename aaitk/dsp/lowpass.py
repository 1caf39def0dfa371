"""The fixed low-pass filter that smooths both the targets and the network's output."""

import numpy as np

from aaitk.dsp.clock import FRAME_RATE

TAPS = 51


def lowpass_kernel(cutoff_hz: float) -> np.ndarray:
    """(51,) Hann-windowed sinc with unit gain, for signals at the frame rate."""
    kernel = np.sinc(2 * cutoff_hz / FRAME_RATE * (np.arange(TAPS) - TAPS // 2)) * np.hanning(TAPS)
    return kernel / kernel.sum()


def lowpass(values: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """Filter (frames, channels) values. The end frames are held, so the edges keep their level."""
    held = np.pad(values, ((TAPS // 2, TAPS // 2), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(held, TAPS, axis=0) @ lowpass_kernel(cutoff_hz)
