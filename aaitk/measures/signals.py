"""One recording's signals, and the curve that each gesture follows in them."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from aaitk.dsp.clock import FRAME_RATE
from aaitk.dsp.prosody import PROSODY
from aaitk.ema.signals import CONSTRICTIONS, INPUTS, signals_of
from aaitk.errors import AaitkError, option
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.gestures import Gesture
from aaitk.measures.landmarks import SMALLEST_MM, Curve, TangentialCurve
from aaitk.measures.settings import Settings
from aaitk.trajectories import Trajectories

SMALLEST_SHARE = 0.05  # of its range, for a signal that is not known to be in mm


class Signals:
    """`columns` are (samples,) each, at `rate` Hz from `first_s`. They include any differences that gestures name."""

    def __init__(self, track: Trajectories, settings: Settings) -> None:
        self.origin, self.own_rate, self.cutoff_hz = track.origin, track.rate, settings.cutoff_hz(track.origin)
        track, self.settings = _upsampled(track), settings
        self.rate, self.first_s, self.length = track.rate, track.start, len(track.values)
        self.columns = {name: each for name, each in signals_of(track, self.cutoff_hz).items() if name not in PROSODY}
        self._terms = {name: [name] for name in self.columns} | add_differences(self.columns, settings.given)
        self._spellings = {name.casefold(): name for name in self.columns}

    def named(self, typed: str) -> str:
        """The signal that a user means, in whatever case; or "" if there is none."""
        return self._spellings.get(typed.casefold(), "")

    def behind(self, name: str) -> set[str]:
        """A signal's terms, and the channels that they are made from."""
        return {each for term in self._terms[name] for each in (term, *INPUTS.get(term, ()))}

    def curve(self, gesture: Gesture) -> Curve:
        name = signal_named(gesture.signal, self.columns)
        signal, terms = self.columns[name], self._terms[name]
        height, smallest = signal if gesture.extreme == "max" else -signal, SMALLEST_MM
        if not all(each.endswith(("_x", "_y", "_z")) or each in (*CONSTRICTIONS, "LA", "LP") for each in terms):
            smallest = SMALLEST_SHARE * float(np.fmax.reduce(signal) - np.fmin.reduce(signal))
        curve = height, self.rate, self.first_s, self.settings.threshold, smallest
        if self.settings.speed == "signal":
            return Curve(*curve)
        planes = [each for each in map(self._plane, terms) if each is not None]  # LA has no one sensor
        return TangentialCurve(np.subtract.reduce(planes) if len(planes) == len(terms) else signal[:, None], *curve)

    def _plane(self, name: str) -> np.ndarray | None:
        """(samples, 2) x and y of the signal's sensor."""
        axes = CONSTRICTIONS.get(name) or [name[:-1] + axis for axis in "xy" if name.endswith(("_x", "_y"))]
        is_known = axes and self.columns.keys() >= set(axes)
        return np.column_stack([self.columns[axis] for axis in axes]) if is_known else None


def add_differences(columns: dict[str, np.ndarray], gestures: Iterable[Gesture]) -> dict[str, list[str]]:
    """Adds those that the gestures name, such as `TT_y-LI_y`, and gives the terms of each."""
    spellings = {name.casefold(): name for name in columns}
    terms = ([spellings.get(term, "") for term in each.signal.casefold().split("-")] for each in gestures)
    differences = {"-".join(each): each for each in terms if len(each) == 2 and all(each)}
    columns |= {name: columns[first] - columns[second] for name, (first, second) in differences.items()}
    return differences


def _upsampled(track: Trajectories) -> Trajectories:
    """To 100 Hz or more, by a spline. At the rates of video, differences between frames would miss peak speeds."""
    if (factor := math.ceil(FRAME_RATE / track.rate - 0.01)) <= 1:
        return track
    from scipy.interpolate import CubicSpline  # slow to import

    frames = np.arange(len(track.values))
    places = np.arange(factor * frames[-1] + 1) / factor
    values = np.column_stack([np.interp(places, frames, each) for each in track.values.T]).astype(np.float32)
    for name, coarse, fine in zip(track.channels, track.values.T, values.T, strict=True):
        if (known := np.isfinite(coarse)).sum() > 1 and not name.endswith(REBUILT_SUFFIX):
            fine[np.isfinite(fine)] = CubicSpline(frames[known], coarse[known])(places[np.isfinite(fine)])
    return replace(track, values=values, rate=track.rate * factor, deviations=None)


def signal_named(typed: str, names: Collection[str], purpose: str = "for a gesture") -> str:
    """The signal that a user means, in whatever case."""
    spellings = {name.casefold(): name for name in names}
    if typed.casefold() not in spellings:
        if typed.upper() in CONSTRICTIONS and set(CONSTRICTIONS[typed.upper()]) <= set(names):
            remedy = f"give {option('palate')} with a trace, or else {option('palate', 'tongue')}"
            raise AaitkError(f"{typed} is measured to a palate; {remedy}")
        raise AaitkError(f"there is no signal {typed} {purpose}; choose among {', '.join(names)}")
    return spellings[typed.casefold()]
