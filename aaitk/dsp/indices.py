"""Places in an array: unbroken runs, and even samples."""

import numpy as np


def runs(flags: np.ndarray) -> list[list[int]]:
    """[start, end) of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist() if flags.any() else []


def spread(count: int, length: int) -> np.ndarray:
    """(length,) numbers that run evenly through range(count), repeating if they must."""
    return (2 * np.arange(length) + 1) * count // (2 * max(1, length))


def at_most(count: int, most: int) -> np.ndarray:
    """An even sample of range(count), with no number twice."""
    return spread(count, min(count, most))
