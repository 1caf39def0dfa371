"""Tables as devices export them and as spreadsheets save them: of numbers, or of one value for each recording."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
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
        values = array("d")
        marks: set[str] = set()
        for number, cells in self.rows():
            picked = [cells[column] for column in columns]
            joined = "".join(picked)
            marks.update(mark for mark in ".," if mark in joined)
            if len(marks) > 1:
                raise AaitkError(
                    f"{self.path}, line {number}: numbers hold both points and commas; "
                    "save them with one decimal mark and no thousands separator"
                )
            try:
                values.extend(list(map(float, picked)))
            except ValueError:
                values.extend([self._number(cell, number) for cell in picked])
        if not values:
            raise AaitkError(f"{self.path} has a header but no rows; export it again")
        return np.frombuffer(values).reshape(-1, len(columns))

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


def read_by_name(path: Path, spellings: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """From a table of two columns, the value of each recording that it names. Other rows, such as a header, are left.

    `spellings` gives each name's other forms, such as its file's name. A row that spells one exactly goes before a
    row that differs in letter case, in the zeros that a spreadsheet takes off 0023, or in how accents are stored.
    """
    exact = {_spaceless(name): name for name in spellings}
    loose: dict[str, set[str]] = {}
    for name, others in spellings.items():
        for spelling in (name, *others):
            exact.setdefault(_spaceless(spelling), name)
            loose.setdefault(_loosely(spelling), set()).add(name)
    lines = read_text(path).split("\n")

    def rows(separator: str) -> list[tuple[int, list[str]]]:
        spaced = (line.replace("\t", " ") for line in lines) if separator == " " else lines
        split = ([cell.strip() for cell in split_cells(line.strip(), separator) if cell.strip()] for line in spaced)
        return [(number, cells) for number, cells in enumerate(split, 1) if cells and _loosely(cells[0]) in loose]

    # One separator for the whole file, or `take 2,anna` would be a row for `take`.
    readings = {separator: rows(separator) for separator in SEPARATORS}
    separator = max(readings, key=lambda mark: len({cells[0] for _, cells in readings[mark] if cells[1:]}))
    spelt = {exact.get(_spaceless(cells[0])) for _, cells in readings[separator]}
    values: dict[str, str] = {}
    for number, (first, *rest) in readings[separator]:
        where, line = f"{path}, line {number}", lines[number - 1]
        names = [exact[_spaceless(first)]] if _spaceless(first) in exact else sorted(loose[_loosely(first)] - spelt)
        if not names:
            continue
        if len(names) > 1:
            raise AaitkError(f"{where}: {first} may be {names[0]} or {names[1]}; write the name exactly")
        if separator != " " and len(rest) > 1:
            raise AaitkError(f"{where}: more than a name and a value; keep two columns, or quote the value")
        if separator != " " and line.count('"') % 2 and f'{separator}"' in line:
            raise AaitkError(f"{where}: a quoted text does not end; put each text on one line")
        value, earlier = " ".join(rest).strip("".join(SEPARATORS)), values.get(names[0])
        if value and earlier and value != earlier:
            raise AaitkError(f"{where}: {names[0]} is listed as both {earlier!r} and {value!r}; delete the wrong line")
        values[names[0]] = earlier or value
    return values


def _spaceless(name: str) -> str:
    return "_".join(name.split())  # as in a Kaldi table


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", _spaceless(name)).casefold().lstrip("0") or "0"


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
