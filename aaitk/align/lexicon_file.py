"""Lexicon files: `word phone phone ...` lines, as Kaldi and CMUdict have them or as a spreadsheet saves them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, dropwhile, islice, takewhile
from statistics import median_low
from typing import NamedTuple

from aaitk.errors import AaitkError, logger
from aaitk.io.delimited import split_cells
from aaitk.io.text import fold

COMMENT = re.compile(r"^;;;.*|(?:^|\s)#\s.*")
NUMBER = re.compile(r"\d*[.,]\d+(e[-+]?\d+)?|\de-\d+|[01]", re.IGNORECASE)
HEADING_LETTERS = 5  # most alphabets spell a phone with fewer
SHORT_WORD = re.compile(r"[^\W\d_]{3,}|[\u4e00-\u9fff]{2}")

Cells = list[list[str]]  # the fields in each column of a line


class Entry(NamedTuple):
    line: int
    word: str
    probability: float
    phones: list[str]


def parse_pronunciations(text: str) -> dict[str, list[list[str]]]:
    """Each folded word's pronunciations, the likeliest first. CMUdict's `(2)` is no part of a word."""
    found: dict[str, list[list[str]]] = {}
    entries = _without_heading(list(_entries(_rows(text))))
    for line, word, _, phones in sorted(entries, key=lambda entry: -entry.probability):
        if not phones:
            raise AaitkError(f"line {line} gives no phones for {word[:40]!r}; write `word phone phone ...`")
        if not NUMBER.fullmatch(spelt := " ".join(phones)) or spelt.isdigit():  # a probability alone is no entry
            found.setdefault(fold(re.sub(r"(?<=.)\(\d+\)$", "", word)), []).append(phones)
    return found


def _rows(text: str) -> dict[int, Cells]:
    """By line number."""
    lines = [(number, COMMENT.sub("", line).strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(" \t,;")]
    starts = [line.partition(" ")[0] for _, line in lines]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in start for start in starts) > len(starts)), "\t")
    rows = {n: cells for n, line in lines if (cells := [x.split() for x in _cells(line, separator) if x.strip()])}
    mixed = [n for n, cells in rows.items() if not all(NUMBER.fullmatch(x) for cell in cells[:-1] for x in cell[1:])]
    phones = {field for n in (rows.keys() - mixed if mixed else ()) for field in islice(chain(*rows[n]), 1, None)}
    for number in mixed:  # these have spaces before their last column
        if separator != "\t" or not _is_word_and_phones(rows[number], phones):
            raise AaitkError(f"line {number} has columns other than one word and then its phones; keep just those")
    return rows


def _is_word_and_phones(cells: Cells, phones: Collection[str]) -> bool:
    """Kaldi and MFA take tabs and spaces alike. But the line may also be `new york<tab>...`, or end in a note."""
    unknown = [field for field in (*cells[0][1:], *cells[-1]) if field not in phones and not NUMBER.fullmatch(field)]
    return not any(SHORT_WORD.fullmatch(field) or (len(field) > 1 and [field] == cells[-1]) for field in unknown)


def _entries(rows: dict[int, Cells]) -> Iterator[Entry]:
    """Of the numbers after a word, the first is its probability; the others are those of pauses around it.

    A bare 1 or 0 may be a phone, as in X-SAMPA. It is a number in a column of its own, or where most lines have one.
    """
    fields = {line: list(chain(*cells)) for line, cells in rows.items()}
    numbers = {line: list(takewhile(NUMBER.fullmatch, own[1:-1])) for line, own in fields.items()}
    apart = {line: max(0, len(fields[line]) - len(cells[-1]) - 1) for line, cells in rows.items()}
    usual = median_low([max(0, len(numbers[line]) - apart[line]) for line in rows] or [0])
    for line, own in numbers.items():
        while len(own) > apart[line] + usual and own[-1].isdigit():
            own.pop()
        yield Entry(line, fields[line][0], float([*own, "1"][0].replace(",", ".")), fields[line][1 + len(own) :])


def _cells(line: str, separator: str) -> list[str]:
    if not line.rstrip(separator).endswith('"'):
        return line.split(separator)  # a quote that is not closed is SAMPA's stress mark
    return split_cells(line, separator if separator in line else " ")


def _without_heading(entries: Sequence[Entry]) -> Sequence[Entry]:
    """A title or a header would pass for an entry, but has words where phones should be, and no other line has them."""
    uses = Counter(phone.casefold() for entry in entries for phone in entry.phones)
    last = {fold(entry.word): entry.line for entry in entries}

    def has_words(entry: Entry) -> bool:
        words = [phone for phone in entry.phones if SHORT_WORD.fullmatch(phone) and uses[phone.casefold()] == 1]
        return entry.word[0].isalpha() and 2 * len(words) > len(entry.phones)

    def is_heading(entry: Entry) -> bool:
        # Short words, as in `word IPA`, are weak evidence, so they count only where the row would hide an entry.
        has_long = any(len(each) >= HEADING_LETTERS and fold(each) != fold(entry.word) for each in entry.phones)
        return has_words(entry) and (has_long or last[fold(entry.word)] > entry.line)

    if 2 * sum(map(has_words, entries)) >= len(entries):  # its phones are whole words or syllables
        return entries
    kept = list(dropwhile(is_heading, entries))
    for entry in entries[: len(entries) - len(kept)]:
        logger.info("Line %d of the lexicon (%s ...) is taken for a heading", entry.line, entry.word[:40])
    return kept
