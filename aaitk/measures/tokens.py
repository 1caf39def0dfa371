"""The rows of one recording: a token's labels, its signals, and its gesture."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from aaitk.ema.movement import Factors
from aaitk.ema.signals import velocity
from aaitk.ema.tract_variables import rebuilt_marks
from aaitk.io.interval import Interval
from aaitk.io.long_table import labels_at
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.gestures import Gesture
from aaitk.measures.landmarks import GAP, Landmarks, NoGesture, find_landmarks
from aaitk.trajectories import SPEED_SUFFIX

Columns = dict[str, np.ndarray]  # of equal length: numbers with NaN for none, or text

SLACK_S = 0.025  # a model's first and last frames lie up to this far inside the audio
OUTSIDE = "outside the trajectories"
NO_RULE = "no gesture for this label"


class Tokens:
    """The labelled intervals of one tier, on signals that are sampled at `rate` Hz from `first_s`."""

    def __init__(self, tier: Sequence[Interval], signals: Columns, rate: float, first_s: float) -> None:
        self._tier, self._signals, self._rate, self._first_s = tier, signals, rate, first_s
        self._places = [place for place, interval in enumerate(tier) if interval.label]
        self.labels = np.array([tier[place].label for place in self._places], object)
        self._seconds = np.array([tier[place][:2] for place in self._places], float).reshape(-1, 2)
        self._last = len(next(iter(signals.values()))) - 1
        samples = (self._seconds - first_s) * rate
        self._edges = samples.clip(0, self._last)  # (tokens, 2)
        self._outside = np.abs(samples - self._edges).max(axis=1, initial=0) > SLACK_S * rate

    def context(self, other_tiers: Mapping[str, Sequence[Interval]]) -> Columns:
        def neighbour(place: int, step: int) -> str:
            if not 0 <= place + step < len(self._tier):
                return ""
            earlier, later = (self._tier[each] for each in sorted((place, place + step)))
            return self._tier[place + step].label if later.start - earlier.end < SLACK_S else ""

        return {
            "token": np.arange(1, len(self.labels) + 1),
            "label": self.labels,
            "label_before": np.array([neighbour(place, -1) for place in self._places], object),
            "label_after": np.array([neighbour(place, 1) for place in self._places], object),
            **{name: labels_at(tier, self._seconds.mean(axis=1)) for name, tier in other_tiers.items()},
            "start_s": self._seconds[:, 0],
            "end_s": self._seconds[:, 1],
        }

    def summary(self, name: str, proportions: Sequence[float]) -> Columns:
        """Of one signal. Every value is NaN for a token that has a gap in it."""
        signal = self._signals[name]
        lowest, highest = self._extremes(signal)
        points = self._at(signal, proportions).T
        columns = {f"at{100 * share:g}": values for share, values in zip(proportions, points, strict=True)}
        columns |= {"mean": self._mean(signal), "min": lowest, "max": highest}
        if not name.endswith((SPEED_SUFFIX, REBUILT_SUFFIX)):
            columns["peak_speed"] = self._extremes(np.abs(velocity(signal, self._rate)))[1]
        unknown = self._outside | np.isnan(lowest)
        return {f"{name}_{key}": np.where(unknown, np.nan, each).astype(np.float32) for key, each in columns.items()}

    def curves(self, points: int) -> Columns:
        """A row for each of so many points, from each token's start to its end."""
        shares = np.linspace(0, 1, points)
        return {
            "token": np.arange(1, len(self.labels) + 1).repeat(points),
            "label": self.labels.repeat(points),
            "proportion": np.tile(shares, len(self.labels)),
            "time_s": (self._seconds[:, :1] + np.diff(self._seconds) * shares).ravel(),
        } | {name: self._at(signal, shares).astype(np.float32).ravel() for name, signal in self._signals.items()}

    def gestures(self, rules: Mapping[str, Gesture], threshold: float, factors: Factors | None = None) -> Columns:
        """`factors` are for a prediction, whose table then states them."""
        spelling = {name.casefold(): name for name in self._signals}
        heights = {}
        for gesture in set(rules.values()):
            with suppress(KeyError):
                signal = self._signals[spelling[gesture.signal.casefold()]]
                heights[gesture] = signal if gesture.extreme == "max" else -signal
        found = np.full((len(self.labels), len(Landmarks._fields)), np.nan)
        problems = np.full(len(self.labels), "", object)
        live = [signal for signal in self._signals.values() if not np.isnan(signal).all()]
        has_gap = np.isnan(self._extremes(sum(live, np.zeros(self._last + 1, np.float32)))[0])
        for row, (label, (start, end)) in enumerate(zip(self.labels, self._seconds.tolist(), strict=True)):
            if self._outside[row]:
                problems[row] = OUTSIDE
            elif label not in rules:
                problems[row] = GAP if has_gap[row] else NO_RULE
            elif rules[label] not in heights:
                problems[row] = f"no signal {rules[label].signal}"
            else:
                try:
                    found[row] = find_landmarks(heights[rules[label]], self._rate, self._first_s, start, end, threshold)
                except NoGesture as problem:
                    problems[row] = str(problem)
        marks = dict(zip(Landmarks._fields, found.T, strict=True))
        followed = [  # the signal of each token's landmarks, if it has any
            "" if problem else spelling[rules[label].signal.casefold()]
            for label, problem in zip(self.labels, problems, strict=True)
        ]
        remarks = {} if factors is None else _corrected(marks, followed, factors)
        if any(name.endswith(REBUILT_SUFFIX) for name in self._signals):
            remarks["gesture_rebuilt"] = self._rebuilt(followed, marks["onset_s"], marks["offset_s"])
        return {
            "gesture": np.array([str(rules.get(label, "")) for label in self.labels], object),
            **marks,
            "duration_in_s": marks["target_s"] - marks["onset_s"],
            "duration_plateau_s": marks["release_s"] - marks["target_s"],
            "duration_out_s": marks["offset_s"] - marks["release_s"],
            "duration_gesture_s": marks["offset_s"] - marks["onset_s"],
            "stiffness_in_per_s": marks["peak_speed_in_mm_s"] / marks["displacement_in_mm"],
            "stiffness_out_per_s": marks["peak_speed_out_mm_s"] / marks["displacement_out_mm"],
            **remarks,
            "problem": problems,
        }

    def _rebuilt(self, followed: Sequence[str], onsets: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(tokens,) 1 where a sensor of the gesture's signal was rebuilt anywhere from its onset to its offset."""
        rebuilt = np.full(len(followed), np.nan)
        for row, signal in enumerate(followed):
            if signal:
                first, last = (int((each[row] - self._first_s) * self._rate) for each in (onsets, offsets))
                names = rebuilt_marks(signal) & self._signals.keys()
                rebuilt[row] = any(self._signals[name][first : last + 2].any() for name in names)
        return rebuilt

    def moments(self, name: str, chosen: np.ndarray) -> np.ndarray:
        """(3,) the count, sum and sum of squares of a signal's samples within the chosen tokens."""
        steps = np.zeros(self._last + 2, int)
        for edge, step in zip(np.ceil(self._edges[chosen]).astype(int).T, (1, -1), strict=True):
            np.add.at(steps, edge, step)
        values = self._signals[name][steps.cumsum()[:-1] > 0].astype(float)
        values = values[~np.isnan(values)]
        return np.array([len(values), values.sum(), values @ values])

    def _at(self, signal: np.ndarray, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """(tokens, shares)"""
        places = (self._seconds[:, :1] + np.diff(self._seconds) * np.asarray(shares) - self._first_s) * self._rate
        values = _between(signal, places.clip(0, self._last))
        values[self._outside] = np.nan
        return values

    def _extremes(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the line through the samples, so that a token that is shorter than one sample has them too."""
        ends = _between(signal, self._edges)
        bounds = np.ceil(self._edges).astype(int)
        has_samples = bounds[:, 0] < bounds[:, 1]
        lowest, highest = (
            pick(pick(*ends.T), np.where(has_samples, pick.reduceat(signal, bounds.ravel())[::2], ends[:, 0]))
            for pick in (np.minimum, np.maximum)
        )
        return lowest, highest

    def _mean(self, signal: np.ndarray) -> np.ndarray:
        filled = np.nan_to_num(signal).astype(float)
        area = np.concatenate([[0], np.cumsum(filled[1:] + filled[:-1]) / 2])
        whole, ends = self._edges.astype(int), _between(filled, self._edges)
        areas = area[whole] + (self._edges - whole) * (filled[whole] + ends) / 2
        length = np.diff(self._edges)[:, 0]
        return np.divide(np.diff(areas)[:, 0], length, out=ends[:, 0], where=length > 1e-6)


def _corrected(marks: Columns, followed: Sequence[str], factors: Factors) -> Columns:
    """Scales the displacements and peak speeds in place, and gives each token's factors."""
    size, speed = np.array([factors.get(name, (1, 1)) if name else (np.nan, np.nan) for name in followed]).T
    for way in ("in", "out"):
        marks[f"displacement_{way}_mm"] *= size
        marks[f"peak_speed_{way}_mm_s"] *= speed
    return {"displacement_factor": size, "peak_speed_factor": speed}


def _between(signal: np.ndarray, places: np.ndarray) -> np.ndarray:
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    return signal[below] + (places - below) * (signal[above] - signal[below])
