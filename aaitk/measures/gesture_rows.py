"""A row for each gesture of each token in one recording: its landmarks, and all that follows from them."""

import numpy as np

from aaitk.ema.movement import Factors
from aaitk.io.columns import Columns
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.corrections import Marks
from aaitk.measures.gestures import Rules
from aaitk.measures.landmarks import DELETED, GAP, MOMENTS, SIZES, NoGesture
from aaitk.measures.settings import Settings
from aaitk.measures.tokens import Tokens

OUTSIDE = "outside the trajectories"
NO_RULE = "no gesture for this label"
RESTS_ON = ([0, 3], [3, 6], [1], [5])  # for each of the SIZES, its MOMENTS


class GestureRows:
    """A token with no gesture has a row too. `tokens` is (rows,) the place of each row's token."""

    def __init__(self, tokens: Tokens, rules: Rules, settings: Settings) -> None:
        self._signals = signals = tokens.signals
        rows = [(place, each) for place, label in enumerate(tokens.labels) for each in rules.get(label, [None])]
        self.tokens = np.array([place for place, _ in rows], int)
        self._gestures = np.array([str(each or "") for _, each in rows], object)
        self.followed = np.array([signals.named(each.signal) if each else "" for _, each in rows], object)
        wanted = {each for own in rules.values() for each in own if signals.named(each.signal)}
        self._curves = {str(each): signals.curve(each, settings.threshold, settings.speed) for each in wanted}
        self._found = np.full((len(rows), len(MOMENTS) + len(SIZES)), np.nan)
        self.problems, self._corrected = np.full(len(rows), "", object), np.zeros(len(rows), int)
        has_gap, seconds = tokens.have_gaps(), tokens.seconds.tolist()
        for row, (place, gesture) in enumerate(rows):
            if tokens.outside[place] or tokens.doubts[place]:
                self.problems[row] = tokens.doubts[place] or OUTSIDE
            elif not gesture:
                self.problems[row] = GAP if has_gap[place] else NO_RULE
            elif not self.followed[row]:
                self.problems[row] = f"no signal {gesture.signal}"
            else:
                try:
                    self._found[row] = self._curves[self._gestures[row]].landmarks(*seconds[place])
                except NoGesture as problem:
                    self.problems[row] = str(problem)
        times = self._found[:, : len(MOMENTS)]
        labels, gestures = tokens.labels[self.tokens], np.where(self.followed != "", self._gestures, "")
        self.marks = Marks(
            labels, gestures, tokens.seconds[self.tokens], times.copy(), times.copy(), signals.origin.model
        )

    def correct(self, row: int, times: np.ndarray) -> None:
        """`times` are the seven MOMENTS in seconds, with NaN for any that the user deleted."""
        found, missing = self._found[row], [name for name, time in zip(MOMENTS, times, strict=True) if np.isnan(time)]
        self.marks.times[row], self._corrected[row] = times, 1
        if (np.diff(times[np.isfinite(times)]) < 0).any():
            found[:], self.problems[row] = np.nan, "corrected landmarks out of order"
            return
        is_kept = np.isclose(times, found[: len(MOMENTS)], rtol=0, atol=1e-4)
        is_same = [is_kept[moments].all() for moments in RESTS_ON]
        sizes = np.where(is_same, found[len(MOMENTS) :], self._curves[self._gestures[row]].sizes(times))
        found[:] = [*np.where(is_kept, found[: len(MOMENTS)], times), *sizes]
        lacking = f"no {missing[0]} in the corrections" if missing else ""
        self.problems[row] = DELETED if len(missing) == len(MOMENTS) else lacking

    def columns(self, factors: Factors) -> Columns:
        """The table of a prediction states its `factors`."""
        origin = self._signals.origin
        marks = dict(zip([*(f"{each}_s" for each in MOMENTS), *SIZES], self._found.T.copy(), strict=True))
        followed = np.where(np.isfinite(self._found).any(axis=1), self.followed, "")
        remarks = _enlarged(marks, followed, factors) if origin.kind == "predicted" else {}
        if any(name.endswith(REBUILT_SUFFIX) for name in self._signals.columns):
            remarks["gesture_rebuilt"] = self._rebuilt(followed)
        if origin.borrowed:
            marked = [
                not self._signals.behind(each).isdisjoint(origin.borrowed) if each else np.nan for each in followed
            ]
            remarks["gesture_borrowed"] = np.array(marked, float)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "gesture": self._gestures,
                **marks,
                "duration_in_s": marks["target_s"] - marks["onset_s"],
                "duration_plateau_s": marks["release_s"] - marks["target_s"],
                "duration_out_s": marks["offset_s"] - marks["release_s"],
                "duration_gesture_s": marks["offset_s"] - marks["onset_s"],
                "stiffness_in_per_s": marks["peak_speed_in_mm_s"] / marks["displacement_in_mm"],
                "stiffness_out_per_s": marks["peak_speed_out_mm_s"] / marks["displacement_out_mm"],
                **remarks,
                "corrected": self._corrected,
                "problem": self.problems,
            }

    def _rebuilt(self, followed: np.ndarray) -> np.ndarray:
        """(rows,) 1 where a sensor of the gesture's signal was rebuilt anywhere from its onset to its offset."""
        signals, rebuilt = self._signals, np.full(len(followed), np.nan)
        for row in np.flatnonzero(followed):
            places = (self._found[row, : len(MOMENTS)] - signals.first_s) * signals.rate
            span = slice(int(np.nanmin(places)), int(np.nanmax(places)) + 2)
            marks = {each.rpartition("_")[0] + REBUILT_SUFFIX for each in signals.behind(followed[row])}
            rebuilt[row] = any(signals.columns[each][span].any() for each in marks if each in signals.columns)
        return rebuilt


def _enlarged(marks: Columns, followed: np.ndarray, factors: Factors) -> Columns:
    """Scales the displacements and peak speeds in place, and gives each row's factors."""
    pairs = [factors.get(name, (1, 1)) if name else (np.nan, np.nan) for name in followed]
    size, speed = np.array(pairs, float).reshape(-1, 2).T
    for way in ("in", "out"):
        marks[f"displacement_{way}_mm"] *= size
        marks[f"peak_speed_{way}_mm_s"] *= speed
    return {"displacement_factor": size, "peak_speed_factor": speed}
