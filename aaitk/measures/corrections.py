"""Landmarks as a TextGrid, and the way back from it once a user has moved, added or deleted points in Praat.

The file's last tier keeps each gesture as it was found. So a correction can be told from a change of settings.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.errors import AaitkError, counted, logger
from aaitk.io.textgrid import read_every_tier, write_textgrid
from aaitk.measures.landmarks import MOMENTS, NEAR_S, REACH_S
from aaitk.measures.tokens import TokenTier

SUFFIX = ".landmarks.TextGrid"
AS_FOUND = "as found (do not edit)"
# Labels of points at one time are joined by commas.
POINT = re.compile(rf"(?i)(.*?)\s*({'|'.join(MOMENTS).replace('_', '[_ ]')})(?:_s)?(?:, |$)")
RECORD = re.compile(r"(.+?) = (.+?:m[inax]+) ((?:(?:-?[\d.]+|nan) ?){7})(?:, |$)")


class Marks(NamedTuple):
    """The rows of one recording."""

    labels: np.ndarray
    gestures: np.ndarray  # such as "LA:min", or ""
    seconds: np.ndarray  # (rows, 2) the token's start and end
    found: np.ndarray  # (rows, 7) seconds
    times: np.ndarray  # likewise, with the corrections
    model: str  # that predicted the movements, or ""

    @property
    def last_tier(self) -> str:
        return f"{AS_FOUND} {self.model}".strip()


class _Point(NamedTuple):
    gesture: str
    label: str
    moment: int  # its place among the MOMENTS, or -1 if it names none
    time: float


class _Record(NamedTuple):
    gesture: str
    label: str
    middle: float  # of its token, in seconds
    times: list[float]

    def points(self) -> list[_Point]:
        return [_Point(self.gesture, self.label, *each) for each in enumerate(self.times) if np.isfinite(each[1])]


def write_landmarks(path: Path, tiers: Sequence[TokenTier], marks: Marks) -> None:
    """The tokens' `tiers`, and a tier of points for each gesture."""
    points: dict[str, list[tuple[float, str]]] = {gesture: [] for gesture in sorted(set(marks.gestures) - {""})}
    points[marks.last_tier] = []
    for row in np.flatnonzero(marks.gestures):
        label, gesture, times = marks.labels[row], marks.gestures[row], marks.times[row].round(4).tolist()
        points[gesture] += [
            (time, f"{label} {name}") for time, name in zip(times, MOMENTS, strict=True) if time == time
        ]
        found = " ".join(f"{time:.4f}" for time in marks.found[row].round(4))
        points[marks.last_tier].append((float(marks.seconds[row].mean()), f"{label} = {gesture} {found}"))
    write_textgrid(path, {each.name if len(tiers) > 1 else "tokens": each.intervals for each in tiers}, points)


def is_corrected(path: Path) -> bool:
    try:
        points, records = _read(path)
    except AaitkError:
        return False
    return records is not None and points != Counter(point for each in records for point in each.points())


def read_corrections(path: Path, marks: Marks) -> dict[int, np.ndarray]:
    """Row -> its seven times as the file has them, for the rows that the user has changed."""
    points, records = _read(path, marks.last_tier)
    if records is None:  # that tier is gone, so any difference from what is found now is a correction
        rows = zip(marks.gestures, marks.labels, marks.seconds.mean(axis=1), marks.found.round(4).tolist(), strict=True)
        tiers = {point.gesture for point in points}
        records = [_Record(*each) for each in rows if each[0] in tiers]
    rows_of = defaultdict(list)
    for row in np.flatnonzero(marks.gestures).tolist():
        for label in (marks.labels[row], ""):  # a point that is added may name its landmark alone
            rows_of[marks.gestures[row].casefold(), label].append(row)
    candidates = {key: np.array(rows) for key, rows in rows_of.items()}

    def nearest(gesture: str, label: str, time: float, taken: np.ndarray, due: np.ndarray, reach: float) -> int | None:
        """Of the rows within `reach` seconds that are NaN in `taken`, the one that is `due` nearest to that time."""
        rows = candidates.get((gesture.casefold(), label), np.zeros(0, int))
        rows = rows[np.isnan(taken[rows]) & (marks.seconds[rows, 0] - reach <= time)]
        rows = rows[time <= marks.seconds[rows, 1] + reach]
        return int(rows[np.abs(due[rows] - time).argmin()]) if len(rows) else None

    before, after = np.full((2, *marks.found.shape), np.nan)
    middles, recorded, strays = marks.seconds.mean(axis=1), np.full(len(before), np.nan), []
    for record in records:
        unmoved = [point for point in record.points() if points[point] > 0]
        points.subtract(unmoved)
        if (own := nearest(record.gesture, record.label, record.middle, recorded, middles, NEAR_S)) is None:
            strays += unmoved
            continue
        before[own], recorded[own] = record.times, record.middle
        after[own, [point.moment for point in unmoved]] = [point.time for point in unmoved]
    due = np.where(np.isnan(before), middles[:, None], before)
    for point in sorted(points.elements()):  # those that were moved or added
        own = nearest(point.gesture, point.label, point.time, after[:, point.moment], due[:, point.moment], 2 * REACH_S)
        if own is None or point.moment < 0:
            strays.append(point)
        else:
            after[own, point.moment] = point.time
    changed = np.flatnonzero(~np.isclose(before, after, rtol=0, atol=1e-5, equal_nan=True).all(axis=1)).tolist()
    for row in changed:
        if (np.diff(after[row][np.isfinite(after[row])]) < 0).any():
            where = f"{marks.labels[row]!r} at {marks.seconds[row, 0]:.2f} s"
            logger.warning("%s: the points of %s are out of order; order them as %s", path, where, ", ".join(MOMENTS))
    if strays:
        strays.sort(key=lambda point: point.time)
        named = [f"{each.label} {MOMENTS[each.moment] * (each.moment >= 0)} at {each.time:.3f} s" for each in strays]
        cause = "the token is gone, has that landmark already, or is not named as in 'p onset'"
        shown = ", ".join(named[:7]) + ", ..." * (len(named) > 7)
        logger.warning("%s: no token takes %s (%s): %s", path, counted(len(named), "point"), shown, cause)
    return {row: after[row] for row in changed}


def _read(path: Path, last_tier: str = "") -> tuple[Counter[_Point], list[_Record] | None]:
    points, records = Counter[_Point](), None
    for name, marks, are_points in read_every_tier(path):
        if name.startswith(AS_FOUND):
            if last_tier not in ("", name):
                whose = name.removeprefix(AS_FOUND).strip() or "EMA"
                raise AaitkError(f"{path} has the landmarks of other movements, from {whose}; use another folder")
            records = [
                _Record(gesture, label, middle, list(map(float, times.split())))
                for middle, _, text in marks
                for label, gesture, times in RECORD.findall(text)
            ]
        elif are_points and name.endswith((":min", ":max")):
            for time, _, text in marks:
                named = [(label, MOMENTS.index(each.lower().replace(" ", "_"))) for label, each in POINT.findall(text)]
                points.update(_Point(name, *each, round(time, 4)) for each in named or [(repr(text), -1)])
    return points, records
