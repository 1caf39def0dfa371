"""The front end of a pretrained encoder: the samples themselves, one row a frame."""

from typing import Any

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, frame_count
from aaitk.features.level import normalise_level


def sample_rows(waveform: np.ndarray) -> np.ndarray:
    """(frames, 160) samples at the standard level: the 10 ms around each frame's centre."""
    return rows_of(normalise_level(waveform))


def rows_of(levelled: Any) -> Any:
    """The same of an array or tensor that is at that level already."""
    first = (FRAME_LENGTH - FRAME_SHIFT) // 2
    return levelled[first : first + frame_count(len(levelled)) * FRAME_SHIFT].reshape(-1, FRAME_SHIFT)
