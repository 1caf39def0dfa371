"""One file for many recordings, with a row for each frame, as R's data frames want it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from aaitk.io.columns import Columns
from aaitk.io.delimited import read_delimited
from aaitk.io.extras import require_extra
from aaitk.io.interval import Interval
from aaitk.io.origin import record_file
from aaitk.io.trajectory_files import TIME_COLUMN

FIRST_COLUMNS = ["file", "talker", TIME_COLUMN]
Rows = tuple[np.ndarray, np.ndarray, tuple[str, ...]]  # (frames,) seconds, (frames, channels) values, and the channels


def long_rows(name: str, talker: str, frames: Columns, labels: Mapping[str, Sequence[Interval]]) -> Columns:
    """The columns are `file`, `talker`, those of the `frames`, and a label from each tier."""
    times = frames[TIME_COLUMN]
    source = {"file": name.encode(errors="replace").decode(), "talker": talker}
    rows = {column: np.full(len(times), text, object) for column, text in source.items()} | frames
    labelled = {tier + "_tier" * (tier in rows): labels_at(own, times) for tier, own in labels.items()}
    return rows | {TIME_COLUMN: times.round(4)} | labelled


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
