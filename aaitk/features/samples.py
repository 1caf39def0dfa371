"""The front end of a pretrained encoder: the samples themselves, one row a frame."""

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, frame_count
from aaitk.features.level import normalise_level


def sample_rows(waveform: np.ndarray) -> np.ndarray:
    """(frames, 160) samples at the standard level: the 10 ms around each frame's centre."""
    first = (FRAME_LENGTH - FRAME_SHIFT) // 2
    return normalise_level(waveform)[first : first + frame_count(len(waveform)) * FRAME_SHIFT].reshape(-1, FRAME_SHIFT)
