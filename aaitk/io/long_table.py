"""One CSV file for many recordings, with a row for each frame, as R's data frames want it."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np

from aaitk.io.interval import Interval
from aaitk.io.trajectories import ROWS_PER_BLOCK, TIME_COLUMN, as_text


class LongTable:
    """The columns are `file`, `talker`, `time_s`, the channels, and a label from each tier."""

    def __init__(self, file: IO[bytes], tiers: Sequence[str]) -> None:
        self._file, self._tiers = file, tiers
        self._has_header = False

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
        if not self._has_header:
            self._write([_cells("file", "talker", TIME_COLUMN, *channels, *self._tiers)])
            self._has_header = True
        source, numbers = _cells(name, talker), ",%.4f" * (1 + len(channels))
        by_tier = [_label_cells(labels.get(tier, ()), times) for tier in self._tiers]
        for first in range(0, len(times), ROWS_PER_BLOCK):
            block = slice(first, first + ROWS_PER_BLOCK)
            rows = zip(
                np.column_stack([times[block], values[block]]).tolist(), *(t[block] for t in by_tier), strict=True
            )
            self._write([",".join([source + numbers % tuple(row), *cells]) for row, *cells in rows])

    def _write(self, lines: Sequence[str]) -> None:
        self._file.write("\n".join([*lines, ""]).encode(errors="replace"))


def _cells(*texts: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, texts))
    return line.getvalue().removesuffix("\r\n")


def _label_cells(intervals: Sequence[Interval], times: np.ndarray) -> np.ndarray:
    """(frames,) the cell of the interval in which each time lies."""
    cells = np.full(len(times), "", object)
    for start, end, label in intervals:
        if label:
            cells[slice(*np.searchsorted(times, [start, end]))] = _cells(label)
    return cells
