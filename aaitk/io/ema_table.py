"""EMA in text tables: plain CSV or TSV, NDI Wave, Carstens' text export, and MOCHA-TIMIT's rows without a header."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.carstens import VALUES_PER_SENSOR, carstens_sweep
from aaitk.io.delimited import Delimited, plain_name, read_delimited
from aaitk.io.ema_columns import COORDINATE, carstens_columns, coordinate_columns, gather, split_matrix
from aaitk.io.est_track import MOCHA_CHANNELS, track_sweep
from aaitk.io.ndi_wave import is_ndi_header, read_ndi_wave
from aaitk.io.sweep import Sweep
from aaitk.io.trajectories import TIME_COLUMN

TIME_NAME = re.compile(r"(?:t|time|times|timestamp)(?:_?(?P<unit>s|sec|seconds|ms))?|seconds")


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
    if columns is None and matrix.shape[1] == 2 + len(MOCHA_CHANNELS) and np.isin(matrix[:, 1], (0, 1)).all():
        return track_sweep(path, "text copy", matrix, MOCHA_CHANNELS)
    sensors = split_matrix(path, matrix, columns)
    if (columns or carstens_columns(matrix)) == VALUES_PER_SENSOR:
        return carstens_sweep("Carstens text export", sensors)
    return Sweep("table without a header", sensors)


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

    numbers = table.numbers([*used, *clocks])
    place = {column: index for index, column in enumerate(used)}
    sensors = {name: gather(numbers, [place.get(column, -1) for column in axes]) for name, axes in columns.items()}
    times = numbers[:, -1] / (1000 if "ms" in clocks.values() else 1) if clocks else None
    unit = units.pop() or None
    if any(re.fullmatch(r"ch\d+_phi", name) for name in names):
        by_number = {name.lower().removeprefix("ch"): values for name, values in sensors.items()}
        return replace(carstens_sweep("Carstens text export", by_number), times=times)
    if TIME_COLUMN in names and any(axes[0] >= 0 and axes[1] >= 0 for axes in columns.values()):
        return Sweep("trajectory CSV", sensors, times=times, unit=unit or "mm", forward="x", up="y")
    return Sweep("table", sensors, times=times, unit=unit)
