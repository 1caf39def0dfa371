"""Tables as named arrays, and their files."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaitk.io.extras import require_extra
from aaitk.io.streams import create_file
from aaitk.io.trajectory_files import as_text

if TYPE_CHECKING:
    import pyarrow

Columns = dict[str, np.ndarray]  # of equal length: numbers with NaN for none, or text with "" for none

SCHWA = re.compile(r"@[A-Za-z:`~]{0,2}")  # SAMPA's: too little to call anything in a spreadsheet
ROWS_PER_BLOCK = 1024


def length(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def joined(tables: Sequence[Columns]) -> Columns:
    """One under another. A column that some lack is empty there, and keeps its place among the others."""
    names: list[str] = []
    for own in dict.fromkeys(map(tuple, tables)):
        for place, name in enumerate(own):
            if name not in names:
                names.insert(names.index(own[place - 1]) + 1 if place else 0, name)
    columns = {}
    for name in names:
        kind = next(table[name].dtype for table in tables if name in table)
        empty = np.array([""], object) if kind.kind == "O" else np.array([np.nan], np.float32)
        columns[name] = np.concatenate([each[name] if name in each else empty.repeat(length(each)) for each in tables])
    return columns


def as_arrow(table: Columns) -> "pyarrow.Table":
    require_extra("tables", "a pyarrow Table")
    import pyarrow as pa

    def array(values: np.ndarray) -> pa.Array:
        if values.dtype == object:
            return pa.array(values, pa.string(), mask=values == "")
        return pa.array(values, mask=np.isnan(values))

    return pa.table({name: array(values) for name, values in table.items()})


def write_table(path: Path, table: Columns) -> None:
    """Parquet if the name ends in .parquet, and otherwise CSV."""
    with create_file(path) as file:
        if path.suffix.lower() == ".parquet":
            arrow = as_arrow(table)
            from pyarrow import parquet

            parquet.write_table(arrow, file)
            return
        file.write(b",".join(map(_cell, table)) + b"\n")
        for first in range(0, length(table), ROWS_PER_BLOCK):
            block = [values[first : first + ROWS_PER_BLOCK] for values in table.values()]
            parts = [_cells(np.array(list(run))) for _, run in groupby(block, lambda values: values.dtype)]
            file.write(b"".join(b",".join(row) + b"\n" for row in zip(*parts, strict=True)))


def _cells(columns: np.ndarray) -> list[bytes]:
    """Each row of (columns, rows) values of one type."""
    if columns.dtype == object:
        cells = {text: _cell(text) for text in set(columns.flat)}
        return [b",".join(map(cells.__getitem__, row)) for row in columns.T.tolist()]
    return _numbers(columns.T, {"float64": 6, "float32": 4}.get(columns.dtype.name, 0))


def _numbers(values: np.ndarray, places: int) -> list[bytes]:
    """Each row of (rows, columns) numbers. Working out all digits at once is many times as fast as formatting."""
    known = np.abs(values) < 1e12
    rest = np.rint(np.abs(np.where(known, values, 0).astype(float)) * 10**places).astype(np.uint64)
    width = max(len(str(rest.max())), places + 1)
    text = np.zeros((width + 3, *values.shape), np.uint8)  # the sign, the digits and the point, and what follows
    text[0], text[-1], text[-1, :, -1] = ord("-") * ((values < 0) & (rest > 0)), ord(","), ord("\n")
    has_fraction = np.zeros(values.shape, bool)
    for power in range(width):
        higher = rest // 10
        digit = (rest - 10 * higher).astype(np.uint8)
        if power < places:
            has_fraction |= digit > 0
        is_shown = has_fraction if power < places else known if power == places else rest > 0
        text[-2 - power - (power >= places)], rest = (digit + ord("0")) * is_shown, higher
    text[-2 - places] = ord(".") * has_fraction
    return text.transpose(1, 2, 0).tobytes().translate(None, b"\0").splitlines()


def _cell(text: str) -> bytes:
    guarded = text if SCHWA.fullmatch(text) else as_text(text)
    return (text and '"' + guarded.replace('"', '""') + '"').encode(errors="replace")
