"""NDI Wave tables, in their three dialects."""

import re

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.delimited import Delimited, plain_name
from aaitk.io.sweep import Sweep

TIME_COLUMNS = ("wav_time", "audiotime_s", "time_s")
TELLING_COLUMNS = {"wav_time", "audiotime_s", "measid"}  # time_s alone is any table's
POSITION_COLUMNS = (["tx", "ty", "tz"], ["x_mm", "y_mm", "z_mm"])
QUATERNION_COLUMNS = ["q0", "qx", "qy", "qz"]
POINTER_MM = 50
MISSING_BEYOND = 1e28  # NDI writes -3.697314E28 for a value that it could not measure


def is_ndi_header(header: list[str]) -> bool:
    return any(plain_name(name) in TELLING_COLUMNS for name in header)


def read_ndi_wave(table: Delimited, header: list[str]) -> Sweep:
    names = [plain_name(name) for name in header]
    time = next((column for column, name in enumerate(names) if name in TIME_COLUMNS), None)
    starts = [column for column in range(len(names)) if names[column : column + 3] in POSITION_COLUMNS]
    turns = [column for column in range(len(names)) if names[column : column + 4] == QUATERNION_COLUMNS]
    states = [column for column, name in enumerate(names) if name == "state"]
    stated = [str(int(match[1])) for name in names if (match := re.fullmatch(r"sensor_?([0-9]{1,4})_id", name))]
    numbers = stated or [str(place + 1) for place in range(len(starts))]
    if time is None or not starts or {len(set(numbers)), len(turns), len(states or starts)} != {len(starts)}:
        raise AaitkError(f"{table.path} lacks, repeats or reorders some of NDI Wave's columns; export it again")

    groups = [[*range(start, start + 3), *range(turn, turn + 4)] for start, turn in zip(starts, turns, strict=True)]
    values = table.numbers([time, *(column for group in groups for column in group)])
    poses = np.where(np.abs(values[:, 1:]) > MISSING_BEYOND, np.nan, values[:, 1:]).reshape(len(values), -1, 7)
    if states:
        poses[np.array([[cells[c].strip().upper() != "OK" for c in states] for _, cells in table.rows()])] = np.nan
    sensors, pointers = {}, {}
    for number, pose in zip(numbers, poses.swapaxes(0, 1), strict=True):
        sensors[number] = pose[:, :3]
        if np.nan_to_num(pose[:, 6]).any():  # a 5D sensor cannot tell its roll, and has Qz = 0
            pointers[f"{number}x"], pointers[f"{number}y"] = _pointers(pose)
    return Sweep("NDI Wave", sensors, times=values[:, 0], unit="mm", pointers=pointers)


def _pointers(pose: np.ndarray) -> np.ndarray:
    """(2, samples, 3) points on a 6D sensor's own x and y axes, which let it alone be the head's reference."""
    w, x, y, z = pose[:, 3:].T
    own_x = [1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)]
    own_y = [2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)]
    return pose[:, :3] + POINTER_MM * np.array([own_x, own_y]).swapaxes(1, 2)
