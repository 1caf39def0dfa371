"""Finding sensors among columns: by names such as `TT_x`, or by position in a bare matrix."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import numbered

COORDINATE = re.compile(
    r"(?P<sensor>[^\W_][\w .-]{0,40}?)(?:[ _.-]*)(?P<axis>[xyz])(?:[ _]*[\[(]?(?P<unit>mm|cm|m|um)[\])]?)?", re.I
)


def coordinate_columns(path: Path, names: Sequence[str]) -> dict[str, list[int]]:
    """For each sensor that has two or three coordinates among `names`, their columns in x, y, z order."""
    found: dict[str, dict[str, int]] = {}
    spelling: dict[str, str] = {}
    for column, name in enumerate(names):
        if match := COORDINATE.fullmatch(name):
            sensor = spelling.setdefault(match["sensor"].lower(), match["sensor"])
            if found.setdefault(sensor, {}).setdefault(match["axis"].lower(), column) != column:
                raise AaitkError(f"{path} has two columns for {name!r}; rename or remove one")
    # A lone "coordinate" is a column such as `index` or `quality`.
    return {sensor: [axes.get(axis, -1) for axis in "xyz"] for sensor, axes in found.items() if len(axes) > 1}


def gather(matrix: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """(samples, 3) of a sensor's columns; an axis that the file lacks (column -1) is NaN."""
    return np.where(np.array(columns) < 0, np.nan, matrix[:, columns])


def split_matrix(path: Path, matrix: np.ndarray, columns: int | None) -> dict[str, np.ndarray]:
    """The sensors of a (samples, sensors x columns) matrix whose groups of columns each start with a position."""
    if columns is None:
        columns = carstens_columns(matrix)
    if columns is None or matrix.shape[1] % columns:
        raise AaitkError(
            f"{path} has {matrix.shape[1]} unnamed columns; say how many belong to each sensor with --columns "
            "(or `columns` in the YAML), a number that divides them evenly"
        )
    groups = matrix.reshape(len(matrix), -1, columns).swapaxes(0, 1)
    return numbered(gather(group, [0, 1, 2 if columns > 2 else -1]) for group in groups)


def carstens_columns(matrix: np.ndarray) -> int | None:
    """6 or 7 if the columns are x, y, z, phi, theta, RMS (and extra) for each sensor, and can be nothing else."""
    fitting = []
    for columns in (6, 7):
        if matrix.shape[1] % columns == 0:
            theta, rms = matrix[:, 4::columns], matrix[:, 5::columns]
            if not (np.abs(theta) > 90).any() and not (rms < 0).any():
                fitting.append(columns)
    return fitting[0] if len(fitting) == 1 else None
