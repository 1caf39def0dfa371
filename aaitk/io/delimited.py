"""Tables of numbers, as devices export them and as spreadsheets save them."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file
from aaitk.io.text import read_text

SEPARATORS = ("\t", ";", ",", "|", " ")
MAX_TITLE_LINES = 100
GAP_WORDS = {"", "na", "n/a", "#n/a", "null", "none"}
COMMENT_MARK = re.compile(r"^[#%] *")  # numpy's savetxt puts one before the header


@dataclass(frozen=True)
class Delimited:
    path: Path
    header: list[str] | None
    width: int
    separator: str
    lines: list[str]  # the whole file
    first_row: int  # index into lines

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Line number and cells of each row that is not blank."""
        for number, line in enumerate(self.lines[self.first_row :], self.first_row + 1):
            cells = split_cells(line, self.separator)
            if not any(map(str.strip, cells)):
                continue
            if len(cells) < self.width or any(map(str.strip, cells[self.width :])):
                raise AaitkError(
                    f"{self.path}, line {number}: {len(cells)} cells where {self.width} are expected; "
                    "the file is cut short or damaged, so export it again"
                )
            yield number, cells

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """(rows, len(columns)) float64; NaN where a cell is empty."""
        with suppress(ValueError):
            return self._plain_numbers(columns)
        values, marks = array("d"), set[str]()
        for number, cells in self.rows():
            marks.update(mark for mark in ".," for column in columns if mark in cells[column])
            if len(marks) > 1:
                raise AaitkError(
                    f"{self.path}, line {number}: numbers hold both points and commas; "
                    "save them with one decimal mark and no thousands separator"
                )
            values.extend(self._number(cells[column], number) for column in columns)
        if not values:
            raise AaitkError(f"{self.path} has a header but no rows; export it again")
        return np.frombuffer(values).reshape(-1, len(columns))

    def _plain_numbers(self, columns: Sequence[int]) -> np.ndarray:
        """By numpy's far quicker parser, where the rows are all alike and have no words or decimal commas."""
        mark = self.separator.strip(" ")  # none stands for any run of spaces
        blank = f"{mark} "
        lines = [line for line in self.lines[self.first_row :] if line.strip(blank)]
        parse = partial(np.loadtxt, delimiter=mark or None, comments=None, quotechar='"', ndmin=2)
        with suppress(ValueError):  # most tables have no gaps and no text
            if lines and (whole := parse(lines)).shape[1] == self.width:
                return whole[:, columns]
        if {line.count(mark) + 1 if mark else len(line.split()) for line in lines} != {self.width}:
            raise ValueError("uneven rows")
        if mark:
            empty, gap = mark * 2, f"{mark}nan{mark}"
            lines = [f"{mark}{line}{mark}".replace(empty, gap).replace(empty, gap)[1:] for line in lines]
        return parse(lines, usecols=columns)

    def text_columns(self) -> set[int]:
        """Those in which words outnumber numbers."""
        balance = [0] * self.width
        for _, cells in self.rows():
            for column, cell in enumerate(cells[: self.width]):
                value = _parse(cell)
                balance[column] += 1 if value is None else -math.isfinite(value)
        return {column for column, excess in enumerate(balance) if excess > 0}

    def _number(self, cell: str, line: int) -> float:
        value = _parse(cell)
        if value is None:
            remedy = "correct it or leave it empty"
            if line == self.first_row + 1 and cell.strip(" ()[]").isalpha():
                remedy = "if this is a row of units, delete it and put them in the names, as in `TT_x (cm)`"
            raise AaitkError(f"{self.path}, line {line}: {cell[:40]!r} is not a number; {remedy}")
        return value


def read_delimited(path: Path, is_header: Callable[[list[str]], bool]) -> Delimited:
    """The table under the first row that `is_header` accepts, or else a table of bare numbers."""
    lines = read_text(path).split("\n")
    top = [(index, mark, line) for index, line in enumerate(lines[:MAX_TITLE_LINES]) for mark in SEPARATORS]
    headed = None
    for index, separator, line in top:
        names = [cell.strip() for cell in _without_padding(split_cells(COMMENT_MARK.sub("", line), separator))]
        if is_header(names):
            table = Delimited(path, names, len(names), separator, lines, index + 1)
            if _starts_with_data(table):  # a title can read like a header
                return table
            if not headed or headed.first_row <= index:
                headed = table
        elif headed and len(names) > 1 and all(_parse(name) is not None for name in names):
            break  # the rows have begun, and none may be passed over
    if headed:
        return headed  # reading its rows will name the fault
    for index, separator, line in top:
        cells = split_cells(line, separator)
        width = len(_without_padding(cells))
        if width > 1 and all(_parse(cell) is not None for cell in cells):
            if index and len(_without_padding(split_cells(lines[index - 1], separator))) >= width:
                break  # a header that names nothing we know: reading by position would be a guess
            return Delimited(path, None, width, separator, lines, index)
    raise AaitkError(f"{path} is not a table of positions; it needs a header such as time_s,TT_x,TT_y above its rows")


def _starts_with_data(table: Delimited) -> bool:
    try:
        _, cells = next(table.rows())
    except (AaitkError, StopIteration):
        return False
    return any(cell.strip() and _parse(cell) is not None for cell in cells)


def write_cells(path: Path, rows: Iterable[Sequence[str]], separator: str = ",") -> None:
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)


def split_cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == " " else line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell beyond the csv module's size limit, which is no number or name either
        return [line]


def _without_padding(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def _parse(cell: str) -> float | None:
    if cell.strip().lower() in GAP_WORDS:
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def plain_name(cell: str) -> str:
    """A column's name in lower case, with one underscore for each run of spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")
