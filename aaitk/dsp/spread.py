"""Choosing evenly from a range."""

import numpy as np


def spread(count: int, length: int) -> np.ndarray:
    """(length,) numbers that run evenly through range(count), repeating if they must."""
    return (2 * np.arange(length) + 1) * count // (2 * max(1, length))


def at_most(count: int, most: int) -> np.ndarray:
    """An even sample of range(count), with no number twice."""
    return spread(count, min(count, most))
