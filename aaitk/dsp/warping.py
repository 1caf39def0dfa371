"""Which part of one sequence is which of another: of frames by dynamic time warping, and of labels."""

from collections.abc import Sequence

import numpy as np


def warping_path(distances: np.ndarray) -> np.ndarray:
    """(steps, 2) rising pairs of frames, from one corner of the (frames, other frames) distances to the other.

    It is the path with the least sum of distances, on which a diagonal step counts once.
    """
    totals = np.full(np.add(distances.shape, 1), np.inf, np.float32)
    totals[0, 0] = 0
    for row, own in enumerate(distances):
        entered = own + np.minimum(totals[row, :-1], totals[row, 1:])
        # A run along the row costs a difference of running sums, so the best of all runs needs no loop.
        running = own.cumsum(dtype=float)
        totals[row + 1, 1:] = running + np.minimum.accumulate(entered - running)
    path = [distances.shape]
    while path[-1] != (1, 1):
        row, column = path[-1]
        path.append(min((row - 1, column - 1), (row - 1, column), (row, column - 1), key=totals.__getitem__))
    return np.array(path[::-1]) - 1


def equal_pairs(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """The places of the most labels that both have in one order. Of two like labels, the one in like company wins."""
    same = np.pad(np.array(first, str)[:, None] == np.array(second, str), 1).astype(np.int8)
    gains = same[1:-1, 1:-1] * (4 + same[:-2, :-2] + same[2:, 2:])
    totals = np.zeros(np.add(gains.shape, 1), np.int32)
    for row, own in enumerate(gains):
        totals[row + 1, 1:] = np.maximum.accumulate(np.maximum(totals[row, 1:], totals[row, :-1] + own))
    pairs, (row, column) = [], gains.shape
    while row and column:
        if totals[row, column] == totals[row - 1, column]:
            row -= 1
        elif totals[row, column] == totals[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return pairs[::-1]
