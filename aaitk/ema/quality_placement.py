"""Faults that show across a speaker's utterances: coils that came loose, or were glued on again."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from aaitk.ema.anatomy import centre
from aaitk.ema.quality_report import Finding, Kind

MIN_UTTERANCES = 5
MIN_SPREAD_MM = 0.7  # a sensor that hardly varies is not held to that standard
DISPLACED_MM, DISPLACED_SPREADS = 8, 6
STEP_MM, STEP_SPREADS, STEP_WINDOW = 4, 4, 8  # the window is so many utterances on each side
DIRECTIONS = (("back", "forward"), ("down", "up"), ("sideways", "sideways"))


def find_displaced(
    sensor: str, centres: np.ndarray, durations: Mapping[str, float], is_standard: np.ndarray
) -> Iterator[Finding]:
    """Utterances whose (utterances, 3) median position is far from the speaker's, in mm and for that speaker.

    Only those that are `is_standard`, (utterances,) bool, say where the sensor usually is.
    """
    if np.isfinite(centres[is_standard, 0]).sum() < MIN_UTTERANCES:
        return
    offsets = centres - centre(centres[is_standard])
    far = _is_far(offsets, _spread(offsets[is_standard]), DISPLACED_MM, DISPLACED_SPREADS)
    for (utterance, duration), offset, is_far in zip(durations.items(), offsets, far, strict=True):
        if is_far:
            detail = f"{_describe(offset)}, from its usual place"
            yield Finding(Kind.DISPLACED, utterance, detail, sensor, ((0, duration),))


def find_steps(sensor: str, centres: np.ndarray, utterances: Sequence[str]) -> Iterator[Finding]:
    """Lasting changes of position, with the utterances taken in the order of their names."""
    measured = np.flatnonzero(np.isfinite(centres[:, 0]))
    if len(measured) < 2 * STEP_WINDOW:
        return
    centres = centres[measured]
    windows = np.lib.stride_tricks.sliding_window_view(centres, STEP_WINDOW, axis=0)
    medians, means = np.median(windows, axis=2), windows.mean(axis=2)
    steps = medians[STEP_WINDOW:] - medians[:-STEP_WINDOW]
    large = _is_far(steps, _spread(np.diff(centres, axis=0) / np.sqrt(2)), STEP_MM, STEP_SPREADS)
    # The medians say whether there is a step; the means, which peak more sharply, say where.
    sharpness = np.linalg.norm(means[STEP_WINDOW:] - means[:-STEP_WINDOW], axis=1)
    for place in np.flatnonzero(large):
        first = max(0, place - STEP_WINDOW + 1)
        if first + sharpness[first : place + STEP_WINDOW].argmax() == place:
            detail = f"moves {_describe(steps[place])}, from here on"
            yield Finding(Kind.STEP, utterances[measured[place + STEP_WINDOW]], detail, sensor)


def _spread(offsets: np.ndarray) -> np.ndarray:
    """(3,) standard deviations, from the median absolute offset, which outliers do not inflate."""
    return np.maximum(MIN_SPREAD_MM, 1.4826 * centre(np.abs(offsets)))


def _is_far(offsets: np.ndarray, spread: np.ndarray, millimetres: float, spreads: float) -> np.ndarray:
    return (np.linalg.norm(offsets, axis=1) > millimetres) & (np.linalg.norm(offsets / spread, axis=1) > spreads)


def _describe(offset: np.ndarray) -> str:
    axis = int(np.abs(offset).argmax())
    return f"{np.linalg.norm(offset):.0f} mm, mostly {DIRECTIONS[axis][int(offset[axis] > 0)]}"
