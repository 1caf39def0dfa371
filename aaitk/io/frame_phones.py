"""Kaldi's per-frame phones as text: `<key> <phone> <phone> ...`, from `ali-to-phones --per-frame ... ark,t:FILE`."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.table import read_table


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


def read_symbols(path: Path) -> dict[str, str]:
    """The phone for each number, from Kaldi's phones.txt."""
    table = read_table(path)
    if not table or not all(number.isdecimal() for number in table.values()):
        raise AaitkError(f"{path} is not a symbol table; give Kaldi's phones.txt, with lines `<phone> <number>`")
    return {number: phone for phone, number in table.items()}


def with_names(intervals: Sequence[Interval], symbols: Mapping[str, str]) -> list[Interval]:
    """Numbers become names."""
    if unknown := [interval.label for interval in intervals if interval.label not in symbols]:
        raise AaitkError(f"the symbol table has no number {unknown[0][:20]!r}; give the phones.txt of these labels")
    return [interval._replace(label=symbols[interval.label]) for interval in intervals]
