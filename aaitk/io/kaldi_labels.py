"""Kaldi's text files of phones.

A CTM file has one `<key> <channel> <start s> <duration s> <label> [<confidence>]` a line. Per-frame phones are
`<key> <phone> <phone> ...`, from `ali-to-phones --per-frame ... ark,t:FILE`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from aaitk.errors import AaitkError, about
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval, in_order, in_seconds
from aaitk.io.table import read_table
from aaitk.io.text import read_text

WORD_POSITION = re.compile(r"(?<=.)_[BEIS]$")


def read_ctm(path: Path) -> dict[str, list[Interval]]:
    """Each key's intervals in order of time."""
    labels: dict[str, list[Interval]] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.split()
        if not fields or fields[0].startswith(";;"):
            continue
        try:
            labels.setdefault(fields[0], []).append(parse_interval(fields[1:]))
        except ValueError:
            raise AaitkError(
                f"{path} line {number}: expected `key channel start duration label`, "
                f"with times in seconds from 0, but found {line.strip()[:60]!r}"
            ) from None
    remedy = "give one tier of labels, with durations and not end times in the fourth column"
    with about(path):
        return {key: in_seconds(in_order(intervals, remedy, key), key) for key, intervals in labels.items()}


def parse_interval(fields: Sequence[str]) -> Interval:
    """From a line's fields after its key. Raises ValueError."""
    _, start_text, duration_text, label, *confidence = fields
    start, duration, *_ = (float(text.replace(",", ".")) for text in (start_text, duration_text, *confidence))
    if not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError
    return Interval(start, round(start + duration, 6), label)


def without_word_positions(intervals: list[Interval]) -> list[Interval]:
    """Kaldi marks where in a word a phone stands: AA_B, AA_I, AA_E, AA_S."""
    return [interval._replace(label=WORD_POSITION.sub("", interval.label)) for interval in intervals]


def write_ctm(path: Path, labels: Mapping[str, Sequence[Interval]]) -> None:
    """Write to the millisecond, keys in Kaldi's order. A CTM has no empty label, so that becomes `sil`."""
    lines = []
    for key in sorted(labels):
        with about(f"cannot write {key} to {path}"):
            intervals = in_order(labels[key])
        for start, end, label in intervals:
            label = label.strip() or "sil"
            if len(key.split()) != 1 or len(label.split()) != 1:
                raise AaitkError(f"cannot write {label!r} of {key!r} to {path}: a CTM allows no spaces; rename it")
            if round(start, 3) < 0:
                raise AaitkError(f"cannot write {key} to {path}: it starts at {start:g} s; shift its times to 0")
            lines.append(f"{key} 1 {abs(start):.3f} {round(end, 3) - round(start, 3):.3f} {label}\n")
    write_text(path, "".join(lines))


def read_frame_phones(path: Path, frame_shift: float) -> dict[str, list[Interval]]:
    """Frame t spans t to t + 1 shifts. Two of the same phone in a row cannot be told from one long one."""
    labels = {}
    for key, value in read_table(path).items():
        intervals, start = [], 0
        for phone, run in groupby(value.split()):
            end = start + len(list(run))
            intervals.append(Interval(round(start * frame_shift, 6), round(end * frame_shift, 6), phone))
            start = end
        labels[key] = intervals
    return labels


def with_names(labels: Mapping[str, Sequence[Interval]], symbols: Path) -> dict[str, list[Interval]]:
    """Numbers become names, from Kaldi's phones.txt."""
    names = {number: phone for phone, number in read_table(symbols).items()}
    if not names or not all(map(str.isdecimal, names)):
        raise AaitkError(f"{symbols} is not a symbol table; give Kaldi's phones.txt, with lines `<phone> <number>`")
    if unknown := [each.label for own in labels.values() for each in own if each.label not in names]:
        raise AaitkError(f"the symbol table has no number {unknown[0][:20]!r}; give the phones.txt of these labels")
    return {key: [each._replace(label=names[each.label]) for each in own] for key, own in labels.items()}
