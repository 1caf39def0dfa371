"""What every EMA reader returns: positions in the file's own axes and unit, with what the format says of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError

MAX_FILE_BYTES = 1 << 30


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
