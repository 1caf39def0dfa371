"""Tables as named arrays, and their files: CSV, or Parquet."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from aaitk.errors import require_extra
from aaitk.io.streams import create_file

if TYPE_CHECKING:
    import pyarrow

Columns = dict[str, np.ndarray]  # of equal length: numbers with NaN for none, or text with "" for none
Add = Callable[[Columns], None]

SCHWA = re.compile(r"@[A-Za-z:`~]{0,2}")  # SAMPA's: too little to call anything in a spreadsheet
ROWS_PER_BLOCK = 1024
ROWS_PER_GROUP = 100_000  # of a Parquet file


def as_text(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) and not SCHWA.fullmatch(cell) else cell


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


def as_arrow(table: Columns, nulls: bool = True) -> "pyarrow.Table":
    """With `nulls`, empty text is null, as NaN always is."""
    require_extra("tables", "a pyarrow Table")
    import pyarrow as pa

    def array(values: np.ndarray) -> pa.Array:
        if values.dtype == object:
            return pa.array(values, pa.string(), mask=(values == "") & nulls)
        return pa.array(values, mask=np.isnan(values))

    return pa.table({name: array(values) for name, values in table.items()})


def write_table(path: Path, table: Columns) -> None:
    with writing_table(path) as add:
        add(table)


@contextmanager
def writing_table(path: Path, nulls: bool = True, **style: Any) -> Iterator[Add]:
    """Gives what adds rows. The file is Parquet by its name, or else CSV in the `style` of `csv_blocks`."""
    with create_file(path) as file:
        if path.suffix.lower() == ".parquet":
            require_extra("tables", f"writing {path}")
            yield from _parquet(file, nulls)
        else:
            numbers = count()
            yield lambda table: file.writelines(csv_blocks(table, not next(numbers), **style))


def _parquet(file: IO[bytes], nulls: bool) -> Iterator[Add]:
    from pyarrow import parquet

    held: list[Columns] = []
    writer = None

    def add(table: Columns, least: int = ROWS_PER_GROUP) -> None:
        nonlocal writer
        held.append(table)
        if sum(map(length, held)) >= least and any(held):
            rows = as_arrow(joined(held), nulls)
            held.clear()
            writer = writer or parquet.ParquetWriter(file, rows.schema)
            writer.write_table(rows)

    try:
        yield add
        add({}, least=0)
    finally:
        if writer:
            writer.close()


def csv_blocks(table: Columns, header: bool = True, time_places: int = 6) -> Iterator[bytes]:
    """float64 is taken for seconds, and float32 gets four decimals."""

    def cell(text: str) -> bytes:
        spelt = as_text(text).encode(errors="replace")
        return b'"%b"' % spelt.replace(b'"', b'""') if re.search('[,;\t"\r\n]', text) else spelt

    def cells(columns: np.ndarray) -> list[bytes]:
        """Each row of (columns, rows) values of one type."""
        if columns.dtype != object:
            return _numbers(columns.T, {"float64": time_places, "float32": 4}.get(columns.dtype.name, 0))
        spelt = {text: cell(text) for text in set(columns.flat)}
        return [b",".join(map(spelt.__getitem__, row)) for row in columns.T.tolist()]

    if header:
        yield b",".join(map(cell, table)) + b"\n"
    for first in range(0, length(table), ROWS_PER_BLOCK):
        block = [values[first : first + ROWS_PER_BLOCK] for values in table.values()]
        parts = [cells(np.array(list(run))) for _, run in groupby(block, lambda values: values.dtype)]
        yield b"\n".join(map(b",".join, zip(*parts, strict=True))) + b"\n"


def _numbers(values: np.ndarray, places: int) -> list[bytes]:
    """Each row of (rows, columns) numbers. Working out all digits at once is many times as fast as formatting."""
    known = np.abs(values) < 1e12
    rest = np.rint(np.abs(np.where(known, values, 0).astype(float)) * 10**places).astype(np.uint64)
    width = max(len(str(rest.max())), places + 1)
    text = np.zeros((width + 3, *values.shape), np.uint8)  # the sign, the digits and the point, and what follows
    text[0], text[-1], text[-1, :, -1] = ord("-") * ((values < 0) & (rest > 0)), ord(","), ord("\n")
    for power in range(width):
        higher, is_shown = rest // 10, known if power <= places else rest > 0
        text[-2 - power - (power >= places)] = ((rest - 10 * higher).astype(np.uint8) + ord("0")) * is_shown
        rest = higher
    text[-2 - places] = ord(".") * (known & (places > 0))
    return text.transpose(1, 2, 0).tobytes().translate(None, b"\0").splitlines()
