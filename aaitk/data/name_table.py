"""Tables that say one thing about each recording, such as its talker, in Kaldi's form or from a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.errors import AaitkError, about, logger
from aaitk.io.delimited import SEPARATORS, plain_name, split_cells
from aaitk.io.text import composed, read_text

# What a column may be headed, the surest first. `talker id` and `File name` count as `talker` and `file`.
TALKER = ("talker", "speaker", "spk", "subject", "participant", "person")
TRANSCRIPT = ("text", "transcript", "transcription", "sentence", "prompt", "words", "word")
RECORDING = ("file", "filename", "recording", "audio", "wav", "path", "utterance", "utt", "key", "name", "id")


def read_by_name(path: Path, spellings: Mapping[str, Iterable[str]], headings: Sequence[str]) -> dict[str, str]:
    """The value of each recording that the table names. Rows about anything else are passed over.

    `spellings` gives each name's other forms, such as its file's name. `headings` is TALKER or TRANSCRIPT.
    """
    names, lines = _Names(spellings), read_text(path).split("\n")
    # One separator for the whole file, or `take 2,anna` would be a row for `take`.
    table = max((_Reading(path, lines, mark, names, headings) for mark in SEPARATORS), key=_Reading.rank)
    spelt = {names.exactly(row.cells[table.name_column]) for row in table.rows}
    values: dict[str, str] = {}
    for row, value in zip(table.rows, table.values(), strict=True):
        cell, where = row.cells[table.name_column], f"{path}, line {row.number}"
        meant = [name] if (name := names.exactly(cell)) else sorted(names.loosely(cell) - spelt)
        if len(meant) > 1:
            raise AaitkError(f"{where}: {cell} may be {meant[0]} or {meant[1]}; write the name exactly")
        for name in meant:
            if value and (earlier := values.get(name)) and value != earlier:
                raise AaitkError(f"{where}: {name} is listed as both {earlier!r} and {value!r}; delete the wrong line")
            values[name] = values.get(name) or value
    return values


class _Names:
    """A row that spells a name exactly goes before one that differs in letter case, or in the zeros that a
    spreadsheet takes off 0023.
    """

    def __init__(self, spellings: Mapping[str, Iterable[str]]) -> None:
        self._exact = {_plain(name): name for name in spellings}
        self._loose: dict[str, set[str]] = {}
        for name, others in spellings.items():
            for spelling in (name, *others):
                self._exact.setdefault(_plain(spelling), name)
                self._loose.setdefault(_folded(spelling), set()).add(name)

    def exactly(self, cell: str) -> str | None:
        return self._exact.get(_plain(cell))

    def loosely(self, cell: str) -> set[str]:
        """The table may be older than a conversion of the audio, so any audio ending will do."""
        stem, dot, ending = cell.rpartition(".")
        forms = (cell, stem if f"{dot}{ending}".lower() in AUDIO_SUFFIXES else "")
        return next((names for form in forms if form and (names := self._loose.get(_folded(form)))), set())


class _Row(NamedTuple):
    number: int  # of its line
    line: str
    cells: list[str]


class _Reading:
    """The table as one separator divides it. `rows` are those that name a recording."""

    def __init__(self, path: Path, lines: Sequence[str], separator: str, names: _Names, headings: Sequence[str]):
        self._path, self._separator, self._headings = path, separator, headings
        rows = [row for number, line in enumerate(lines, 1) if any((row := self._split(number, line)).cells)]
        first = next((place for place, row in enumerate(rows) if any(map(names.loosely, row.cells))), 0)
        self._header = self._find_header(rows, first)
        self._value_column = _headed(self._header, headings)
        self.name_column = self._find_names(rows[first:], names)
        self.rows = [row for row in rows[first:] if names.loosely(_cell(row, self.name_column))]
        self._narrowest = min((len(row.cells) for row in self.rows), default=0)

    def rank(self) -> tuple[bool, int, bool]:
        """Names first or under a header go before names elsewhere, which may be words of a text. Then numbers count."""
        named = {row.cells[self.name_column] for row in self.rows if self._others(row)}
        return bool(named) and (bool(self._header) or self.name_column == 0), len(named), bool(self._header)

    def values(self) -> list[str]:
        """One for each of `rows`."""
        if self._separator == " " and not self._header:
            if self._headings == TALKER and (wide := [row for row in self.rows if len(row.cells) > 2]):
                raise AaitkError(
                    f"{self._path}, line {wide[0].number}: {wide[0].cells[2]!r} may be part of the talker's name or "
                    'another column; quote the name, as in "Anna Lee", or add a header such as `file talker sex`'
                )
            return [_tidy(" ".join(row.cells[1:])) for row in self.rows]
        is_wide = sum(map(bool, self._header)) > 2 or any(len(self._others(row)) > 1 for row in self.rows)
        for row in self.rows:
            with about(f"{self._path}, line {row.number}"):
                self._check(row)
        if not is_wide:
            return [_tidy("".join(self._others(row))) for row in self.rows]
        column = self._value_column if self._value_column is not None else self._column_after_names()
        return [_tidy(_cell(row, column)) for row in self.rows]

    def _split(self, number: int, line: str) -> _Row:
        line = line.replace("\t", " ").strip() if self._separator == " " else line
        return _Row(number, line, [cell.strip() for cell in split_cells(line, self._separator)])

    def _find_header(self, rows: Sequence[_Row], first: int) -> list[str]:
        """The headings of the best row above `first`, the nearest of equals; or none."""
        best: tuple[int, list[str]] = 1, []
        for place, row in enumerate(rows[:first]):
            words = [re.sub(r"(?<=.)_(id|name)$", "", plain_name(cell)) for cell in row.cells]
            score = 2 * (_headed(words, self._headings) is not None) + (_headed(words, RECORDING) is not None)
            if score < best[0] or sum(map(bool, row.cells)) < 2:
                continue
            # Spaces also part the words of a text, or of `file name`; they make columns only where all rows agree.
            if self._separator != " " or (
                score == 3 and "name" not in words[1:] and all(len(each.cells) == len(words) for each in rows[place:])
            ):
                best = score, [word or cell for word, cell in zip(words, row.cells, strict=True)]
        return best[1]

    def _find_names(self, rows: Sequence[_Row], names: _Names) -> int:
        """The column that names recordings. Row numbers may pass for names, so a heading goes before any count."""
        if self._separator == " " and not self._header:
            return 0
        cells = [(place, cell) for row in rows for place, cell in enumerate(row.cells) if place != self._value_column]
        exact = Counter(place for place, cell in set(cells) if names.exactly(cell))
        loose = Counter(place for place, cell in set(cells) if names.loosely(cell))
        headed = _headed([word if place in loose else "" for place, word in enumerate(self._header)], RECORDING)
        if headed is not None:
            return headed
        if exact[0]:
            return 0
        return max(sorted(loose), key=lambda place: (loose[place], exact[place]), default=0)

    def _others(self, row: _Row) -> list[str]:
        return [cell for place, cell in enumerate(row.cells) if cell and place != self.name_column]

    def _check(self, row: _Row) -> None:
        """A comma or semicolon in a text that was typed without quotes would cut the text short."""
        mark = self._separator
        if mark != " " and row.line.count('"') % 2 and f'{mark}"' in row.line:
            raise AaitkError("a quoted text does not end; put each text on one line")
        if mark not in ",;" or len(self._others(row)) < 2:
            return
        unquoted = re.sub(r'"[^"]*"', "x", row.line).rstrip(f"{mark} ")
        spaced = {place for place, cell in enumerate(unquoted.split(mark)) if place and cell.startswith(" ")}
        if (value := self._value_column) is not None:
            is_doubtful = any(row.cells[len(self._header) :]) or spaced & {value, value + 1} == {value + 1}
        else:
            is_doubtful = bool(spaced) or len(row.cells) != self._narrowest
        if is_doubtful:
            raise AaitkError(
                f"a {mark!r} may be part of the value or begin another column; quote the value, "
                f"or give the table a header such as file{mark}{self._headings[0]}{mark}notes"
            )

    def _column_after_names(self) -> int:
        filled = sorted({place for row in self.rows for place, cell in enumerate(row.cells) if cell})
        if not self.rows:
            return 0
        if self._header or filled[0] != self.name_column:
            raise AaitkError(f"{self._path} has more than two columns; head the one to be used `{self._headings[0]}`")
        logger.info("%s has no header, so column %d is taken for the %s", self._path, filled[1] + 1, self._headings[0])
        return filled[1]


def _plain(name: str) -> str:
    return "_".join(composed(name).split())  # as in a Kaldi table


def _folded(name: str) -> str:
    return _plain(name).replace("\\", "/").casefold().lstrip("0") or "0"


def _headed(header: Sequence[str], headings: Sequence[str]) -> int | None:
    return next((header.index(heading) for heading in headings if heading in header), None)


def _cell(row: _Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _tidy(value: str) -> str:
    return composed(" ".join(value.split()).strip("".join(SEPARATORS)))
