"""A labelled stretch of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str


def clip(labels: Iterable[Interval], start: float, end: float) -> list[Interval]:
    """What lies between `start` and `end`, timed from `start`. Slivers and backward intervals go."""
    inside = (Interval(max(first, start) - start, min(last, end) - start, label) for first, last, label in labels)
    return [interval for interval in inside if interval.end - interval.start >= 0.001]


def clip_ordered(labels: Sequence[Interval], start: float, end: float) -> list[Interval]:
    """As `clip`, for labels in time order, in a time that does not grow with their number."""
    first = bisect_right(labels, start, key=lambda label: label.end)
    return clip(labels[first : bisect_left(labels, end, key=lambda label: label.start)], start, end)
