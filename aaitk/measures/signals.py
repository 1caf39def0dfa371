"""One recording's signals, and the curve that each gesture follows in them."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from aaitk.dsp.clock import FRAME_RATE
from aaitk.dsp.prosody import PROSODY
from aaitk.ema.signals import signals_of
from aaitk.ema.tract_variables import CONSTRICTIONS, TRACT_VARIABLES
from aaitk.errors import AaitkError, option
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.gestures import Gesture
from aaitk.measures.landmarks import SMALLEST_MM, Curve, TangentialCurve
from aaitk.trajectories import Trajectories

SMALLEST_SHARE = 0.05  # of its range, for a signal that is not known to be in mm


class Signals:
    """`columns` are (samples,) each, at `rate` Hz from `first_s`. They include any differences that `gestures` name."""

    def __init__(self, track: Trajectories, cutoff_hz: float, gestures: Iterable[Gesture] = ()) -> None:
        track = _upsampled(track)
        self.rate, self.first_s, self.length = track.rate, track.start, len(track.values)
        self.origin = track.origin
        self.columns = {name: each for name, each in signals_of(track, cutoff_hz).items() if name not in PROSODY}
        self._terms = {name.casefold(): [name] for name in self.columns}
        for gesture in gestures:
            terms = [self.named(each) for each in gesture.signal.split("-")]
            if len(terms) == 2 and all(terms):
                self._terms[gesture.signal.casefold()] = terms
                self.columns["-".join(terms)] = self.columns[terms[0]] - self.columns[terms[1]]

    def named(self, typed: str) -> str:
        """The signal that a user means, in whatever case; or "" if there is none."""
        return "-".join(self._terms.get(typed.casefold(), []))

    def behind(self, name: str) -> set[str]:
        """A signal's terms, and the channels that they are made from."""
        terms, inputs = self._terms[name.casefold()], {key: each.inputs for key, each in TRACT_VARIABLES.items()}
        return {each for term in terms for each in (term, *(inputs | CONSTRICTIONS).get(term, ()))}

    def curve(self, gesture: Gesture, threshold: float = 0.2, speed: str = "signal") -> Curve:
        signal, terms = self.columns[self.named(gesture.signal)], self._terms[gesture.signal.casefold()]
        height, smallest = signal if gesture.extreme == "max" else -signal, SMALLEST_MM
        if not all(each.endswith(("_x", "_y", "_z")) or each in (*CONSTRICTIONS, "LA", "LP") for each in terms):
            smallest = SMALLEST_SHARE * float(np.fmax.reduce(signal) - np.fmin.reduce(signal))
        curve = height, self.rate, self.first_s, threshold, smallest
        if speed == "signal":
            return Curve(*curve)
        planes = [each for each in map(self._plane, terms) if each is not None]
        if len(planes) < len(terms):  # as for LA, which has no one sensor
            return TangentialCurve(signal[:, None], *curve)
        return TangentialCurve(np.subtract.reduce(planes), *curve)

    def _plane(self, name: str) -> np.ndarray | None:
        """(samples, 2) x and y of the signal's sensor."""
        axes = CONSTRICTIONS.get(name) or [name[:-1] + axis for axis in "xy" if name.endswith(("_x", "_y"))]
        is_known = axes and self.columns.keys() >= set(axes)
        return np.column_stack([self.columns[axis] for axis in axes]) if is_known else None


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


def signal_named(typed: str, names: Collection[str], purpose: str) -> str:
    """The signal that a user means, in whatever case."""
    spellings = {name.casefold(): name for name in names}
    if typed.casefold() not in spellings:
        if typed.upper() in CONSTRICTIONS and set(CONSTRICTIONS[typed.upper()]) <= set(names):
            remedy = f"give {option('palate')} with a trace, or else {option('palate', 'tongue')}"
            raise AaitkError(f"{typed} is measured to a palate; {remedy}")
        raise AaitkError(f"there is no signal {typed} {purpose}; choose among {', '.join(names)}")
    return spellings[typed.casefold()]
