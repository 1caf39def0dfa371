"""Whether labels belong to their audio."""

from collections.abc import Sequence
from pathlib import Path

from aaitk.align.phone_set import LabelsStopEarly, check_fit, is_silence
from aaitk.dsp.clock import SAMPLE_RATE, frame_count
from aaitk.errors import AaitkError, logger
from aaitk.io.interval import Interval


def checked(source: object, intervals: list[Interval], frames: int, *, may_stop_early: bool = False) -> list[Interval]:
    """The labels from `source`, if they fit audio of so many frames."""
    try:
        check_fit(intervals, frames)
    except AaitkError as error:
        if not (may_stop_early and isinstance(error, LabelsStopEarly)):
            raise AaitkError(f"{source}: {error}") from error
        logger.warning("%s: %s", source, error)
    return intervals


def check_labels(source: Path, labels: Sequence[Interval], seconds: float, may_stop_early: bool) -> None:
    """As `checked`, for labels that need not cover the audio: marks of moments, or only some of the speech."""
    if all(start == end for start, end, _ in labels):
        labels = [Interval(0, end, label) for _, end, label in labels[-1:]]
    is_partial = not labels or not is_silence(labels[-1].label)
    checked(
        source, list(labels), frame_count(round(seconds * SAMPLE_RATE)), may_stop_early=may_stop_early or is_partial
    )
