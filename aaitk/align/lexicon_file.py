"""Lexicon files: `word phone phone ...` lines, as Kaldi and CMUdict have them or as a spreadsheet saves them."""

import re
import unicodedata
from collections import Counter
from itertools import dropwhile

from aaitk.align.phone_set import is_silence
from aaitk.errors import AaitkError
from aaitk.io.delimited import split_cells

COMMENT = re.compile(r"^;;;.*|(?:^|\s)#\s.*")
NUMBER = re.compile(r"\d*[.,]\d+(e-?\d+)?|[01]")
HEADING_LETTERS = 5  # phones have fewer
SHORT_WORD = re.compile(r"[^\W\d_]{3,}|[\u4e00-\u9fff]{2}")

Row = tuple[int, list[str]]  # a line's number and fields


def parse_entries(text: str) -> dict[str, list[str]]:
    """Each folded word's first pronunciation. Passes over lexiconp.txt's probabilities and CMUdict's `(2)`."""
    entries: dict[str, list[str]] = {}
    for number, (word, *phones) in _without_heading(_rows(text)):
        while len(phones) > 1 and NUMBER.fullmatch(phones[0]):
            del phones[0]
        if not phones:
            raise AaitkError(f"line {number} gives no phones for {word[:40]!r}; write `word phone phone ...`")
        entries.setdefault(fold(re.sub(r"(?<=.)\(\d+\)$", "", word)), phones)
    return entries


def fold(text: str) -> str:
    """The spelling by which words are looked up."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _rows(text: str) -> list[Row]:
    lines = [(number, COMMENT.sub("", line).strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(" \t,;")]
    starts = [line.partition(" ")[0] for _, line in lines]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in start for start in starts) > len(starts)), "\t")
    rows = []
    for number, line in lines:
        words = [cell.split() for cell in _cells(line, separator) if cell.strip()]
        if any(not NUMBER.fullmatch(extra) for cell in words[:-1] for extra in cell[1:]):
            raise AaitkError(f"line {number} has columns other than one word and then its phones; keep just those")
        if words:
            rows.append((number, [word for cell in words for word in cell]))
    return rows


def _cells(line: str, separator: str) -> list[str]:
    if not line.rstrip(separator).endswith('"'):
        return line.split(separator)  # a quote that is not closed is SAMPA's stress mark
    return split_cells(line, separator if separator in line else " ")


def _without_heading(rows: list[Row]) -> list[Row]:
    """A title or a header would pass for an entry, but has a word where a phone should be, and no other line has it."""
    uses = Counter(field.casefold() for _, fields in rows for field in fields[1:])
    last = {fold(fields[0]): number for number, fields in rows}

    def has_long_word(row: Row) -> bool:
        word, *phones = (field.casefold() for field in row[1])
        strangers = [phone for phone in phones if len(phone) >= HEADING_LETTERS and uses[phone] == 1 and phone != word]
        return word[0].isalpha() and any(phone.isalpha() and not is_silence(phone) for phone in strangers)

    def has_only_short_words(row: Row) -> bool:
        return all(SHORT_WORD.fullmatch(field) and uses[field.casefold()] == 1 for field in row[1][1:])

    # Where whole words or syllables are the phones, most lines look like that.
    long_tells, short_tells = (2 * sum(map(test, rows)) < len(rows) for test in (has_long_word, has_only_short_words))

    def is_heading(row: Row) -> bool:
        # Short words, as in `word IPA`, are weaker evidence, so they count only where the row would hide an entry.
        hides = last[fold(row[1][0])] > row[0]
        return (long_tells and has_long_word(row)) or (short_tells and hides and has_only_short_words(row))

    return list(dropwhile(is_heading, rows))
