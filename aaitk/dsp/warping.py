"""Dynamic time warping: which moment of one recording is which of another."""

import numpy as np


def warping_path(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(steps, 2) rising pairs of frames, from the start of both (frames, dim) arrays to their ends.

    It is the path with the least sum of distances, on which a diagonal step counts once.
    """
    from scipy.spatial.distance import cdist  # slow to import

    totals = np.full((len(first) + 1, len(second) + 1), np.inf, np.float32)
    totals[0, 0] = 0
    for row, frame in enumerate(first):
        distances = cdist(frame[None], second)[0]
        entered = distances + np.minimum(totals[row, :-1], totals[row, 1:])
        # A run along the row costs a difference of running sums, so the best of all runs needs no loop.
        running = distances.cumsum()
        totals[row + 1, 1:] = running + np.minimum.accumulate(entered - running)
    path = [(len(first), len(second))]
    while path[-1] != (1, 1):
        row, column = path[-1]
        path.append(min((row - 1, column - 1), (row - 1, column), (row, column - 1), key=totals.__getitem__))
    return np.array(path[::-1]) - 1
