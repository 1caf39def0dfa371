"""What every EMA reader returns, in the file's own axes and unit; and finding the sensors among a file's columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError, option
from aaitk.io.origin import MEASURED, Origin

MAX_FILE_BYTES = 1 << 30

ARTICULATORS = ("TT", "TB", "TD", "UL", "LL", "LI")  # tongue tip, blade and dorsum; lips; lower incisor
# STEM-E2VA's 7 sensors of x, y, z, phi, theta and RMS; Carstens' 8, 12, 16 or 24, which have one more value.
COLUMNS_BY_WIDTH = {42: 6, 56: 7, 84: 7, 112: 7, 168: 7}
STANDARD_SENSORS = (*ARTICULATORS, "UI")
REBUILT_SUFFIX = "_rebuilt"  # after a sensor's name: a channel that is 1 where it was not measured
COORDINATE = re.compile(
    r"(?P<sensor>[^\W_][\w .-]{0,40}?)(?:[ _.-]*)(?P<axis>[xyz])(?:[ _]*[\[(]?(?P<unit>mm|cm|m|um)[\])]?)?", re.I
)


@dataclass(frozen=True)
class Sweep:
    format: str
    sensors: dict[str, np.ndarray]  # name or number in the file -> (samples, 2 or 3), NaN in gaps
    rate: float | None = None  # Hz
    times: np.ndarray | None = None  # (samples,) seconds, where the file has a time column
    unit: str | None = None
    forward: str | None = None
    up: str | None = None
    axes_may_differ: bool = False  # forward and up are only the format's custom, which a lab's correction can change
    pointers: dict[str, np.ndarray] = field(default_factory=dict)  # like sensors, but read only when named
    signals: dict[str, np.ndarray] = field(default_factory=dict)  # a table's other columns of numbers, each (samples,)
    origin: Origin = MEASURED  # as a device's own format is


def numbered(positions: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """Sensors that a file does not name go by their place in it, from 1."""
    return {str(number): values for number, values in enumerate(positions, 1)}


def check_size(path: Path) -> None:
    """Refuse what is not a file, is empty, or is too large to hold in memory."""
    if not path.is_file():
        raise AaitkError(f"{path} is not a file; check the path")
    size = path.stat().st_size
    if size == 0:
        raise AaitkError(f"{path} is empty; copy or export it again")
    if size > MAX_FILE_BYTES:
        raise AaitkError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB; cut it into shorter sweeps")


def coordinate_columns(path: Path, names: Sequence[str]) -> dict[str, list[int]]:
    """For each sensor among `names`, its columns in x, y, z order; -1 for an axis that it lacks."""
    found: dict[str, dict[str, int]] = {}
    spelling: dict[str, str] = {}
    for column, name in enumerate(names):
        if match := COORDINATE.fullmatch(name):
            sensor = spelling.setdefault(match["sensor"].lower(), match["sensor"])
            if found.setdefault(sensor, {}).setdefault(match["axis"].lower(), column) != column:
                raise AaitkError(f"{path} has two columns for {name!r}; rename or remove one")
    return {
        sensor: [axes.get(axis, -1) for axis in "xyz"]
        for sensor, axes in found.items()
        if len(axes) > 1 or sensor.upper() in STANDARD_SENSORS  # alone, `index` is not the x of a sensor "inde"
    }


def gather(matrix: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """(samples, 3) of a sensor's columns; an axis that the file lacks (column -1) is NaN."""
    return np.where(np.array(columns) < 0, np.nan, matrix[:, columns])


def split_matrix(path: Path, matrix: np.ndarray, columns: int | None) -> dict[str, np.ndarray]:
    """The sensors of a (samples, sensors x columns) matrix whose groups of columns each start with a position."""
    if columns is None:
        columns = carstens_columns(matrix)
    if columns is None or matrix.shape[1] % columns:
        raise AaitkError(
            f"{path} has {matrix.shape[1]} unnamed columns; say how many each sensor has with {option('columns')} "
            "(or `columns` in the YAML), a number that divides them evenly"
        )
    groups = matrix.reshape(len(matrix), -1, columns).swapaxes(0, 1)
    return numbered(gather(group, [0, 1, 2 if columns > 2 else -1]) for group in groups)


def carstens_columns(matrix: np.ndarray) -> int | None:
    """Values per sensor, if the matrix has a known width and holds an elevation and an error where they belong."""
    columns = COLUMNS_BY_WIDTH.get(matrix.shape[1])
    if columns is None:
        return None
    impossible = (np.abs(matrix[:, 4::columns]) > 90) | (matrix[:, 5::columns] < 0)
    return None if impossible.any() else columns
