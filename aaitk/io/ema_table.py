"""EMA in text tables: plain CSV or TSV, NDI Wave, Carstens' export, and MOCHA-TIMIT's and the microbeam's rows."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io import devices
from aaitk.io.delimited import Delimited, plain_name, read_delimited
from aaitk.io.origin import UNKNOWN
from aaitk.io.sweep import COORDINATE, REBUILT_SUFFIX, Sweep, carstens_columns, coordinate_columns, gather, split_matrix
from aaitk.io.trajectory_files import TIME_COLUMN

TIME_NAME = re.compile(r"(?:t|time|times|timestamp)(?:_?(?P<unit>s|sec|seconds|ms))?|seconds")

TIME_COLUMNS = ("wav_time", "audiotime_s", "time_s")
TELLING_COLUMNS = {"wav_time", "audiotime_s", "measid"}  # time_s alone is any table's
POSITION_COLUMNS = (["tx", "ty", "tz"], ["x_mm", "y_mm", "z_mm"])
QUATERNION_COLUMNS = ["q0", "qx", "qy", "qz"]
POINTER_MM = 50
MISSING_BEYOND = 1e28  # NDI writes -3.697314E28 for a value that it could not measure


def read_ema_table(path: Path, columns: int | None) -> Sweep:
    table = read_delimited(path, _is_header)
    if table.header is None:
        return _read_bare(path, table.numbers(range(table.width)), columns)
    if is_ndi_header(table.header):
        return read_ndi_wave(table, table.header)
    return _read_named(table, table.header)


def _is_header(names: list[str]) -> bool:
    axes = [match["axis"].lower() for name in names if (match := COORDINATE.fullmatch(name))]
    return len(set(axes)) > 1 or (len(names) > 3 and is_ndi_header(names))


def _read_bare(path: Path, matrix: np.ndarray, columns: int | None) -> Sweep:
    if columns is None and matrix.shape[1] == 2 + len(devices.MOCHA_CHANNELS) and np.isin(matrix[:, 1], (0, 1)).all():
        return devices.track_sweep(path, "text copy", matrix, devices.MOCHA_CHANNELS)
    if columns is None and devices.is_microbeam(path, matrix):
        return devices.microbeam_sweep(matrix)
    sensors = split_matrix(path, matrix, columns)
    if (columns or carstens_columns(matrix)) == devices.VALUES_PER_SENSOR:
        return devices.carstens_sweep("Carstens text export", sensors)
    return Sweep("table without a header", sensors, origin=UNKNOWN)


def _read_named(table: Delimited, header: list[str]) -> Sweep:
    path, names = table.path, [plain_name(name) for name in header]
    columns = coordinate_columns(path, header)
    if not columns:
        raise AaitkError(f"{path} has no sensor with two coordinates; name its columns like TT_x and TT_y")
    clocks = {column: match["unit"] for column, name in enumerate(names) if (match := TIME_NAME.fullmatch(name))}
    if len(clocks) > 1:
        raise AaitkError(f"{path} has {len(clocks)} time columns; keep one")
    used = [column for axes in columns.values() for column in axes if column >= 0]
    units = {(match["unit"] or "").lower() for column in used if (match := COORDINATE.fullmatch(header[column]))}
    if len(units) > 1:
        raise AaitkError(f"{path}: the columns' names give different units; use one unit throughout")

    is_carstens = any(re.fullmatch(r"ch\d+_phi", name) for name in names)
    others = [column for column, name in enumerate(header) if name and column not in (*used, *clocks)]
    others, numbers = _with_numeric(table, [] if is_carstens else others, [*used, *clocks])
    signals = {header[column]: numbers[:, place - len(others)] for place, column in enumerate(others)}
    place = {column: index for index, column in enumerate(used)}
    sensors = {name: gather(numbers, [place.get(column, -1) for column in axes]) for name, axes in columns.items()}
    for name, positions in sensors.items():
        if (marks := plain_name(name + REBUILT_SUFFIX)) in names:  # an estimate must never pass for a measurement
            positions[table.numbers([names.index(marks)])[:, 0] > 0] = np.nan
    times = numbers[:, len(used)] / (1000 if "ms" in clocks.values() else 1) if clocks else None
    unit = units.pop() or None
    if is_carstens:
        by_number = {name.lower().removeprefix("ch"): values for name, values in sensors.items()}
        return replace(devices.carstens_sweep("Carstens text export", by_number), times=times)
    sweep = Sweep("table", sensors, times=times, unit=unit, signals=signals, origin=UNKNOWN)
    if TIME_COLUMN in names and any(axes[0] >= 0 and axes[1] >= 0 for axes in columns.values()):
        return replace(sweep, format="trajectory CSV", unit=unit or "mm", forward="x", up="y")
    return sweep


def _with_numeric(table: Delimited, others: list[int], needed: list[int]) -> tuple[list[int], np.ndarray]:
    """Those `others` that hold only numbers, and the (rows, columns) numbers of the `needed` and then of them."""
    with suppress(AaitkError):
        return others, table.numbers(needed + others)
    others = sorted(set(others) - table.text_columns())  # slow, and most files have no text
    with suppress(AaitkError):
        return others, table.numbers(needed + others)
    return [], table.numbers(needed)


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
