"""A labelled stretch of time."""

from typing import NamedTuple


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str
