"""Finding unbroken stretches."""

import numpy as np


def runs(flags: np.ndarray) -> list[list[int]]:
    """[start, end) of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist() if flags.any() else []
