"""The one clock: frame t is centred at 12.5 ms + t x 10 ms."""

import numpy as np

SAMPLE_RATE = 16000  # Hz
FRAME_RATE = 100  # Hz
FRAME_LENGTH = 400  # samples
FRAME_SHIFT = 160  # samples


def frame_count(samples: int) -> int:
    """How many whole frames fit in so many samples of 16 kHz audio."""
    return max(0, 1 + (samples - FRAME_LENGTH) // FRAME_SHIFT)


def frame_times(frames: int, first: int = 0) -> np.ndarray:
    """(frames,) frame centres in seconds."""
    return (FRAME_LENGTH / 2 + FRAME_SHIFT * np.arange(first, first + frames)) / SAMPLE_RATE


def track_times(seconds: float) -> np.ndarray:
    """(samples,) seconds, every 10 ms from 0 to a recording's end: where made-up tracks are sampled, as EMA is."""
    return np.arange(round(seconds * FRAME_RATE) + 1) / FRAME_RATE
