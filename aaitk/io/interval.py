"""A labelled stretch of time."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from aaitk.errors import AaitkError

# Starts and durations that were rounded to 10 ms apart can overlap by this much, in seconds.
ROUNDING_OVERLAP = 0.0101
SHORTEST_USUAL_S = 0.002  # of a median label
LONGEST_USUAL_S = {True: 3, False: 40}  # by whether all times are whole numbers


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str


class LabelTier(NamedTuple):
    name: str
    labels: list[Interval]
    are_points: bool = False  # each then ends where it starts


def in_order(labels: Iterable[Interval], remedy: str = "correct the times", key: str = "") -> list[Interval]:
    """Sorted by time. Refuses what cannot be one tier: an interval that runs backward, or two that overlap."""
    ordered = sorted(labels, key=lambda interval: interval[:2])
    whose = f" of {key}" if key else ""
    for start, end, label in ordered:
        if not -math.inf < start <= end < math.inf:
            raise AaitkError(f"{label[:40]!r}{whose} runs from {start:g} to {end:g} s; {remedy}")
    if overlap := first_overlap(ordered):
        first, second = (interval.label[:40] for interval in overlap)
        raise AaitkError(f"{first!r} and {second!r}{whose} overlap at {overlap[1].start:g} s; {remedy}")
    return ordered


def in_seconds(phones: list[Interval], source: object) -> list[Interval]:
    """Refuses phones or words whose times must be samples, frames or milliseconds, in a format that does not say."""
    lengths = [end - start for start, end, _ in phones if end > start]
    usual, is_whole = statistics.median(lengths or [0]), all(each % 1 == 0 for each in lengths)
    if len(lengths) > 2 and not SHORTEST_USUAL_S <= usual <= LONGEST_USUAL_S[is_whole]:
        raise AaitkError(
            f"{source}: a usual label would last {usual:.2g} s, so the times cannot be seconds; "
            "convert them, for instance by dividing sample numbers by the sample rate"
        )
    return phones


def first_overlap(ordered: Sequence[Interval]) -> tuple[Interval, Interval] | None:
    return next((pair for pair in pairwise(ordered) if pair[0].end - pair[1].start > ROUNDING_OVERLAP), None)


def clip(labels: Iterable[Interval], start: float, end: float) -> list[Interval]:
    """What lies between `start` and `end`, timed from `start`. Slivers and backward intervals go."""
    inside = (Interval(max(first, start) - start, min(last, end) - start, label) for first, last, label in labels)
    return [interval for interval in inside if interval.end - interval.start >= 0.001]


def clip_ordered(labels: Sequence[Interval], start: float, end: float) -> list[Interval]:
    """As `clip`, for labels in time order, in a time that does not grow with their number."""
    first = bisect_right(labels, start, key=lambda label: label.end)
    return clip(labels[first : bisect_left(labels, end, key=lambda label: label.start)], start, end)
