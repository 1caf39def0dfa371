"""A labelled stretch of time."""

from collections.abc import Iterable
from typing import NamedTuple


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str


def clip(labels: Iterable[Interval], start: float, end: float) -> list[Interval]:
    """What lies between `start` and `end`, timed from `start`. Slivers and backward intervals go."""
    inside = (Interval(max(first, start) - start, min(last, end) - start, label) for first, last, label in labels)
    return [interval for interval in inside if interval.end - interval.start >= 0.001]
