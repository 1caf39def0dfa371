"""One file for many recordings, with a row for each frame, as R's data frames want it."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from aaitk.io.delimited import read_delimited
from aaitk.io.extras import require_extra
from aaitk.io.interval import Interval
from aaitk.io.origin import record_file
from aaitk.io.trajectory_files import ROWS_PER_BLOCK, TIME_COLUMN, as_text

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq

ROWS_PER_GROUP = 100_000  # of a Parquet file
FIRST_COLUMNS = ["file", "talker", TIME_COLUMN]
Rows = tuple[np.ndarray, np.ndarray, tuple[str, ...]]  # (frames,) seconds, (frames, channels) values, and the channels


class LongTable(ABC):
    """The columns are `file`, `talker`, `time_s`, the channels, and a label from each tier."""

    def __init__(self, file: IO[bytes], tiers: Sequence[str]) -> None:
        self._file, self._tiers = file, tiers

    def add(
        self,
        name: str,
        talker: str,
        times: np.ndarray,
        channels: Sequence[str],
        values: np.ndarray,
        labels: Mapping[str, Sequence[Interval]],
    ) -> None:
        """(frames,) seconds and (frames, channels) values. A tier that `labels` lacks is left empty."""
        header = [*FIRST_COLUMNS, *channels, *self._tiers]
        by_tier = [labels_at(labels.get(tier, ()), times) for tier in self._tiers]
        self._add_rows(header, (name.encode(errors="replace").decode(), talker), times, values, by_tier)

    @abstractmethod
    def _add_rows(
        self, header: list[str], source: Sequence[str], times: np.ndarray, values: np.ndarray, labels: list[np.ndarray]
    ) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Write what is still held."""


class _CsvTable(LongTable):
    """Text that a spreadsheet would run gets an apostrophe in front."""

    _has_header = False

    def _add_rows(
        self, header: list[str], source: Sequence[str], times: np.ndarray, values: np.ndarray, labels: list[np.ndarray]
    ) -> None:
        if not self._has_header:
            self._write([_cells(*header)])
            self._has_header = True
        start, numbers = _cells(*source), ",%.4f" * (1 + values.shape[1])
        cell_of = {label: label and _cells(label) for tier in labels for label in set(tier)}
        for first in range(0, len(times), ROWS_PER_BLOCK):
            block = slice(first, first + ROWS_PER_BLOCK)
            cells = (map(cell_of.__getitem__, tier[block]) for tier in labels)
            rows = zip(np.column_stack([times[block], values[block]]).tolist(), *cells, strict=True)
            self._write([",".join([start + numbers % tuple(row), *texts]) for row, *texts in rows])

    def _write(self, lines: Sequence[str]) -> None:
        self._file.write("\n".join([*lines, ""]).encode(errors="replace"))


class _ParquetTable(LongTable):
    """Each column has a type, so text needs no guard."""

    def __init__(self, file: IO[bytes], tiers: Sequence[str]) -> None:
        require_extra("tables", "a Parquet table")
        super().__init__(file, tiers)
        self._writer: pq.ParquetWriter | None = None
        self._held: list[pa.Table] = []

    def _add_rows(
        self, header: list[str], source: Sequence[str], times: np.ndarray, values: np.ndarray, labels: list[np.ndarray]
    ) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        columns = [pa.repeat(text, len(times)) for text in source]
        columns += [times.round(4), *values.T, *(pa.array(tier, pa.string()) for tier in labels)]
        self._held.append(pa.table(columns, names=header))
        self._writer = self._writer or pq.ParquetWriter(self._file, self._held[0].schema)
        if sum(map(len, self._held)) >= ROWS_PER_GROUP:
            self._write_held(self._writer)

    def finish(self) -> None:
        if self._writer:
            with self._writer:
                self._write_held(self._writer)

    def _write_held(self, writer: "pq.ParquetWriter") -> None:
        import pyarrow as pa

        held, self._held = self._held, []
        if held:
            writer.write_table(pa.concat_tables(held))


@contextmanager
def long_table(file: IO[bytes], name: Path, tiers: Sequence[str]) -> Iterator[LongTable]:
    """Parquet if the file's `name` ends in .parquet, and otherwise CSV."""
    table = (_ParquetTable if name.suffix.lower() == ".parquet" else _CsvTable)(file, tiers)
    try:
        yield table
    finally:
        table.finish()


def _cells(*texts: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, texts))
    return line.getvalue().removesuffix("\r\n")


def labels_at(intervals: Sequence[Interval], times: np.ndarray) -> np.ndarray:
    """(frames,) the label of the interval in which each time lies, or ""."""
    labels = np.full(len(times), "", object)
    for start, end, label in intervals:
        if label:
            labels[slice(*np.searchsorted(times, [start, end]))] = label
    return labels


def is_long_table(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".parquet") or not path.is_file():
        return False
    if path.suffix.lower() == ".parquet":
        if not find_spec("pyarrow"):
            return record_file(path).is_file()
        import pyarrow.parquet as pq

        with suppress(OSError, ValueError):
            return pq.read_schema(path).names[: len(FIRST_COLUMNS)] == FIRST_COLUMNS
    with path.open("rb") as file:
        return bool(re.search(r"\W+".join(FIRST_COLUMNS).encode(), file.read(1024)))


def read_long_table(path: Path) -> Iterator[tuple[str, str, Rows]]:
    """Each recording's name, talker and rows. Labels are passed over."""
    if path.suffix.lower() == ".parquet":
        require_extra("tables", f"reading {path}")
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pq.read_table(path)
        numeric = [field.name for field in table.schema if pa.types.is_floating(field.type)]
        numbers = np.column_stack([table[name].to_numpy() for name in numeric])
        sources = list(zip(*(table[name].to_pylist() for name in FIRST_COLUMNS[:2]), strict=True))
    else:
        text = read_delimited(path, lambda names: names[: len(FIRST_COLUMNS)] == FIRST_COLUMNS)
        columns = sorted({*range(2, text.width)} - text.text_columns())
        numeric, numbers = [(text.header or [])[column] for column in columns], text.numbers(columns)
        sources = [(cells[0].removeprefix("'"), cells[1].removeprefix("'")) for _, cells in text.rows()]
    rows: dict[tuple[str, str], list[int]] = {}
    for row, source in enumerate(sources):
        rows.setdefault(source, []).append(row)
    for (name, talker), own in rows.items():
        yield name, talker or "", (numbers[own, 0], numbers[own, 1:].astype(np.float32), tuple(numeric[1:]))
