"""A wide-band spectrogram for the eye, in which formants stand out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WINDOW = 112  # samples: 7 ms
SHIFT = 64  # samples: 4 ms, so that the longest scene stays under the 32,767 pixels that browsers draw
RANGE_DB = 55


def spectrogram(audio: np.ndarray) -> np.ndarray:
    """(129, columns) uint8 grey levels, dark where loud, from 8 kHz down to 0. The columns span the 16 kHz audio."""
    emphasised = audio[1:] - 0.97 * audio[:-1]
    frames = sliding_window_view(np.pad(emphasised, (WINDOW - SHIFT) // 2), WINDOW)[::SHIFT]
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(WINDOW), 256)) + 1e-9)
    loud_db = max(np.percentile(level_db, 99.9), -100)  # digital silence stays white
    return (255 * np.clip((loud_db - level_db) / RANGE_DB, 0, 1)).astype(np.uint8).T[::-1]
