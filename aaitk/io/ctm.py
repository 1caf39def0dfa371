"""CTM files: one `<key> <channel> <start s> <duration s> <label> [<confidence>]` a line."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval
from aaitk.io.text import read_text

# Starts and durations that were rounded to 10 ms apart can overlap by this much, in seconds.
ROUNDING_OVERLAP = 0.0101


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
    for key, intervals in labels.items():
        intervals.sort(key=lambda interval: interval[:2])
        if overlap := first_overlap(intervals):
            first, second = overlap
            raise AaitkError(
                f"{path}: {first.label!r} and {second.label!r} of {key} overlap at {second.start:g} s; "
                "give one tier of labels, with durations and not end times in the fourth column"
            )
    return labels


def parse_interval(fields: Sequence[str]) -> Interval:
    """From a line's fields after its key. Raises ValueError."""
    _, start_text, duration_text, label, *confidence = fields
    start, duration, *_ = (float(text.replace(",", ".")) for text in (start_text, duration_text, *confidence))
    if not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError
    return Interval(start, round(start + duration, 6), label)


def first_overlap(ordered: Sequence[Interval]) -> tuple[Interval, Interval] | None:
    return next((pair for pair in pairwise(ordered) if pair[0].end - pair[1].start > ROUNDING_OVERLAP), None)


def write_ctm(path: Path, labels: Mapping[str, Sequence[Interval]]) -> None:
    """Write to the millisecond, keys in Kaldi's order. A CTM has no empty label, so that becomes `sil`."""
    lines = []
    for key in sorted(labels):
        for start, end, label in labels[key]:
            label = label.strip() or "sil"
            if len(key.split()) != 1 or len(label.split()) != 1:
                raise AaitkError(f"cannot write {label!r} of {key!r} to {path}: a CTM allows no spaces; rename it")
            if round(start, 3) < 0:
                raise AaitkError(f"cannot write {key} to {path}: it starts at {start:g} s; shift its times to 0")
            lines.append(f"{key} 1 {abs(start):.3f} {round(end, 3) - round(start, 3):.3f} {label}\n")
    write_text(path, "".join(lines))
