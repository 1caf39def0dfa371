"""CTM files: one `<key> <channel> <start s> <duration s> <label> [<confidence>]` a line."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from aaitk.errors import AaitkError, about
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval, in_order
from aaitk.io.text import read_text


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
        return {key: in_order(intervals, remedy, key) for key, intervals in labels.items()}


def parse_interval(fields: Sequence[str]) -> Interval:
    """From a line's fields after its key. Raises ValueError."""
    _, start_text, duration_text, label, *confidence = fields
    start, duration, *_ = (float(text.replace(",", ".")) for text in (start_text, duration_text, *confidence))
    if not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError
    return Interval(start, round(start + duration, 6), label)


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
