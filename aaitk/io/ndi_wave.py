"""NDI Wave tables, in both dialects."""

import re

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.delimited import Delimited, plain_name
from aaitk.io.sweep import Sweep

TIME_COLUMNS = ("wav_time", "audiotime_s")
POSITION_COLUMNS = (["tx", "ty", "tz"], ["x_mm", "y_mm", "z_mm"])
MISSING_BELOW = -1e28  # NDI writes -3.697314E28 for a value that it could not measure


def is_ndi_header(header: list[str]) -> bool:
    return any(plain_name(name) in TIME_COLUMNS for name in header)


def read_ndi_wave(table: Delimited, header: list[str]) -> Sweep:
    names = [plain_name(name) for name in header]
    starts: dict[str, int] = {}  # sensor -> its first position column
    states: dict[str, int] = {}
    stated_number = None
    for column, name in enumerate(names):
        sensor = stated_number or str(len(starts) + 1)
        if match := re.match(r"sensor_?(\d+)", name):
            stated_number = match[1].lstrip("0") or "0"
        elif name == "state":
            states[sensor] = column
        elif names[column : column + 3] in POSITION_COLUMNS:
            if sensor in starts:
                raise AaitkError(f"{table.path} has sensor {sensor} twice; correct its header")
            starts[sensor], stated_number = column, None
    if not starts:
        raise AaitkError(f"{table.path} has NDI Wave's time column but no positions; export it again")

    time = next(column for column, name in enumerate(names) if name in TIME_COLUMNS)
    numbers = table.numbers([time, *(start + axis for start in starts.values() for axis in range(3))])
    positions = np.where(numbers[:, 1:] < MISSING_BELOW, np.nan, numbers[:, 1:])
    sensors = dict(zip(starts, np.split(positions, len(starts), axis=1), strict=True))
    if states:
        failed = [[cells[column].strip().upper() != "OK" for column in states.values()] for _, cells in table.rows()]
        for sensor, gaps in zip(states, np.array(failed).T, strict=True):
            if sensor in sensors:
                sensors[sensor][gaps] = np.nan
    return Sweep("NDI Wave", sensors, times=numbers[:, 0], unit="mm")
