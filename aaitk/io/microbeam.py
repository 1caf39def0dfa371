"""The Wisconsin X-ray microbeam's .txy: rows of a time in microseconds, then x and y of 8 pellets in micrometres."""

from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import Sweep, gather

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")  # the last two on the lower incisor and a lower molar
OUR_NAMES = {"T1": "TT", "T2": "TB", "T4": "TD", "MNI": "LI"}
WIDTH = 1 + 2 * len(PELLETS)
STEP_US = 6866
GAP = 1_000_000


def is_microbeam(path: Path, matrix: np.ndarray) -> bool:
    is_named, width = path.suffix.lower() == ".txy", matrix.shape[1]
    if is_named and width != WIDTH:
        raise AaitkError(f"{path} has {width} columns, and a microbeam record has {WIDTH}; copy it again, unedited")
    return is_named or (width == WIDTH and bool((np.diff(matrix[:, 0]) == STEP_US).any()))


def microbeam_sweep(matrix: np.ndarray) -> Sweep:
    pairs = matrix[:, 1:].reshape(len(matrix), -1, 2).swapaxes(0, 1)
    pairs = np.where((np.abs(pairs) >= GAP).any(axis=2, keepdims=True), np.nan, pairs)
    pellets = {name: gather(pair, [0, 1, -1]) for name, pair in zip(PELLETS, pairs, strict=True)}
    sensors = {OUR_NAMES.get(name, name): positions for name, positions in pellets.items()}
    times = matrix[:, 0] / 1e6
    return Sweep("X-ray microbeam", sensors, times=times, unit="um", forward="x", up="y", pointers=pellets)
