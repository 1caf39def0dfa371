"""The seven landmarks of a gesture, from the speed of its signal or of its sensor. docs/measures.md defines them."""

import math
from typing import Any

import numpy as np

from aaitk.ema.signals import lowpass

NEAR_S = 0.05  # how far outside its token a gesture's plateau may lie
REACH_S = 0.5  # how far from the token its movements are followed
RIPPLE = 0.1  # of the signal's range nearby: a smaller turn does not end a movement
SMALLEST_MM = 0.5  # sensors are not more exact than this
LEAST_PEAK = {"in": 0.2, "out": 0.15}  # of the greatest tangential speed nearby, as in MVIEW
LEAST_TURN = 0.7  # the cosine of the angle by which the path changes its direction
STEEPEST_DIP = 0.25  # mm for each mm: a dental may move forward and a little down
GAP, NO_EXTREMUM, DELETED = "gap in the token", "no extremum near the token", "deleted by hand"
DOUBTFUL, OVERLAP = "the alignment is doubtful", "another talker speaks too"
MOMENTS = ("onset", "peak_in", "target", "extremum", "release", "peak_out", "offset")
SIZES = ("displacement_in_mm", "displacement_out_mm", "peak_speed_in_mm_s", "peak_speed_out_mm_s")
Movement = tuple[list[float], float, float]  # its landmarks' samples from the extremum; top speed; height at its rest


class NoGesture(Exception):
    """Its text goes in the `problem` column."""


class Curve:
    """A signal in which gestures are maxima: `height` is (samples,) mm at `rate` Hz from `first_s`."""

    def __init__(
        self, height: np.ndarray, rate: float, first_s: float, threshold: float = 0.2, smallest: float = SMALLEST_MM
    ) -> None:
        self.height, self.rate, self.first_s, self.smallest = height, rate, first_s, smallest
        self._threshold, self._path = threshold, height[:, None]

    def landmarks(self, start: float, end: float) -> list[float]:
        """The MOMENTS in seconds and then the SIZES, for the token from `start` to `end` seconds."""
        rate, first_s = self.rate, self.first_s
        low = max(0, int((start - REACH_S - first_s) * rate))
        reach = slice(low, int((end + REACH_S - first_s) * rate) + 2)
        begins, ends, near = (start - first_s) * rate - low, (end - first_s) * rate - low, NEAR_S * rate
        if np.isnan(self.height[reach][max(0, int(begins)) : int(ends) + 2]).any():
            raise NoGesture(GAP)
        places, sizes = self._gesture(reach, begins, ends)
        if places[2] > ends + near or places[4] < begins - near:
            raise NoGesture(NO_EXTREMUM)
        return [first_s + (low + place) / rate for place in places] + sizes

    def sizes(self, seconds: np.ndarray) -> list[float]:
        """The SIZES between and at any seven MOMENTS. NaN gives NaN."""
        places = (seconds - self.first_s) * self.rate
        onset, _, _, extremum, _, _, offset = (self._position(place) for place in places)
        speeds = [math.dist(self._position(place - 1), self._position(place + 1)) / 2 for place in places[[1, 5]]]
        return [math.dist(onset, extremum), math.dist(extremum, offset), *(self.rate * each for each in speeds)]

    def _position(self, place: float) -> np.ndarray:
        if not 0 <= place <= len(self._path) - 1:
            return np.full(self._path.shape[1], np.nan)
        below, above = self._path[int(place)], self._path[math.ceil(place)]
        return below + place % 1 * (above - below)

    def _gesture(self, reach: slice, begins: float, ends: float) -> tuple[list[float], list[float]]:
        """The MOMENTS, in samples from the start of `reach` as the token's edges are; and the SIZES."""
        window = self.height[reach]
        top = _highest(window, begins, ends, NEAR_S * self.rate)
        ripple, values = RIPPLE * float(np.fmax.reduce(window) - np.fmin.reduce(window)), window.tolist()
        before, speed_in, start = _movement(values[top + 1 :: -1], ripple, self.smallest, self._threshold, "in")
        after, speed_out, end = _movement(values[top - 1 :], ripple, self.smallest, self._threshold, "out")
        target, release = top - before[0], top + after[0]
        first = math.ceil(target)
        highest = first + int(window[first : int(release) + 1].argmax())
        extremum = min(max(highest + _vertex(*values[highest - 1 : highest + 2]), target), release)
        places = [*(top - each for each in before[::-1]), extremum, *(top + each for each in after)]
        return places, [values[highest] - start, values[highest] - end, speed_in * self.rate, speed_out * self.rate]


class TangentialCurve(Curve):
    """The method of MVIEW's `findgest`, with a click on the highest of the token's minima of speed."""

    def __init__(self, path: np.ndarray, *curve: Any) -> None:
        """`path` is the (samples, dimensions) position in mm. The rest is as for a Curve."""
        super().__init__(*curve)
        self._path, self._speed = path, np.linalg.norm(np.gradient(path, axis=0), axis=1)
        self._smooth = lowpass(self._speed, self.rate, self.rate / 10, order=3)
        self.height = np.where(np.isnan(self._speed), np.nan, self.height)

    def _gesture(self, reach: slice, begins: float, ends: float) -> tuple[list[float], list[float]]:
        speeds, smooth, heights = self._speed[reach], self._smooth[reach], self.height[reach]
        dips = 1 + np.flatnonzero((smooth[1:-1] <= smooth[:-2]) & (smooth[1:-1] < smooth[2:]))
        near = NEAR_S * self.rate
        if not len(choices := dips[(begins - near <= dips) & (dips <= ends + near)]):
            raise NoGesture(NO_EXTREMUM)
        centre, fastest = int(choices[heights[choices].argmax()]), np.fmax.reduce(smooth)
        first = centre - _rest(smooth[centre::-1], centre - dips[dips < centre][::-1], fastest, "in")
        last = centre + _rest(smooth[centre:], dips[dips > centre] - centre, fastest, "out")
        rise, fall = first + int(speeds[first : centre + 1].argmax()), centre + int(speeds[centre : last + 1].argmax())
        still = rise + int(speeds[rise : fall + 1].argmin())
        onset, target = self._edges(speeds, first, rise, still, "in")
        release, offset = self._edges(speeds, still, fall, last, "out")
        peaks = [peak + _vertex(*speeds[peak - 1 : peak + 2].tolist()) for peak in (rise, fall)]
        extremum = still + _vertex(*(-(speeds[still - 1 : still + 2] ** 2)).tolist())  # the square has no corner
        places = np.maximum.accumulate([onset, peaks[0], target, extremum, release, peaks[1], offset])
        sizes = self.sizes(self.first_s + (reach.start + places) / self.rate)[:2]
        if min(sizes) < self.smallest:
            raise NoGesture(f"no movement {'in' if sizes[0] < self.smallest else 'out'}")
        # Any pause has a minimum of speed. At a gesture the path turns, and not at the signal's opposite extreme.
        outer = np.rint(places[[0, -1]]).astype(int)
        coming, going = (self._path[reach][outer] - self._path[reach][still]) / np.c_[sizes]
        if coming @ going < -LEAST_TURN or ((heights[outer] - heights[still]) / sizes).mean() > STEEPEST_DIP:
            raise NoGesture(NO_EXTREMUM)
        return places.tolist(), [*sizes, *(speeds[[rise, fall]] * self.rate).tolist()]

    def _edges(self, speeds: np.ndarray, first: int, peak: int, last: int, way: str) -> tuple[float, float]:
        """The first and the last crossing of the threshold, between two minima of speed."""
        rising, falling = speeds[[first, last]] + self._threshold * (speeds[peak] - speeds[[first, last]])
        if speeds[peak] <= max(rising, falling):
            raise NoGesture(f"no movement {way}")
        return _crossing(slowness := (-speeds).tolist(), first, 1, -rising), _crossing(slowness, last, -1, -falling)


def _rest(speeds: np.ndarray, dips: np.ndarray, fastest: float, way: str) -> int:
    """The first of the `dips` that lies beyond a true peak of speed. Smaller peaks are a plateau's ripple."""
    swings = np.maximum.accumulate(speeds) - np.minimum.accumulate(speeds)
    is_moving = swings > LEAST_PEAK[way] * fastest
    if len(beyond := dips[is_moving[dips]]):
        return int(beyond[0])
    if np.isnan(swings[-1]):
        raise NoGesture(f"gap in the movement {way}")
    raise NoGesture(f"the movement {way} is cut off" if is_moving[-1] else f"no movement {way}")


def _highest(window: np.ndarray, begins: float, ends: float, near: float) -> int:
    """The highest local maximum in the token, or else the nearest outside it, as a sample's number."""
    first = max(1, math.ceil(begins - near))
    part = window[first - 1 : int(ends + near) + 2]
    tops = (first + np.flatnonzero((part[1:-1] > part[:-2]) & (part[1:-1] >= part[2:]))).tolist()
    if not tops:
        raise NoGesture(NO_EXTREMUM)
    return max(tops, key=lambda top: (-max(begins - top, top - ends, 0), window[top]))


def _movement(path: list[float], ripple: float, smallest: float, threshold: float, way: str) -> Movement:
    """The fall along `path`, whose second value is the extremum. It may run forward or backward in time."""
    speeds, lowest, cut = [], path[1], f"the movement {way} is cut off"
    for before, here, after in zip(path, path[1:], path[2:], strict=False):
        if after != after:
            cut = f"gap in the movement {way}"
            break
        speeds.append((before - after) / 2)
        if here < lowest:
            lowest = here
        elif here > lowest + ripple:
            cut = ""
            break
    largest = max(speeds, default=0)
    if largest <= 0 or path[1] - lowest < max(ripple, smallest):
        raise NoGesture(cut if cut.startswith("gap") else f"no movement {way}")

    # Plateaus ripple and movements have shoulders, so the nearest peak of speed may be the wrong one.
    peak = rest = next(place for place, speed in enumerate(speeds) if speed >= largest / 2)
    last = len(speeds) - 1
    while rest < last and speeds[rest] > 0 and (speeds[rest] >= speeds[peak] / 2 or speeds[rest + 1] < speeds[rest]):
        rest += 1
        if speeds[rest] > speeds[peak]:
            peak = rest
    if peak == 0 or (rest == last and speeds[rest] > 0):
        raise NoGesture(cut or f"no movement {way}")
    slowest = max(speeds[rest], 0)
    inner = _crossing(speeds, peak, -1, threshold * speeds[peak])
    outer = _crossing(speeds, peak, 1, slowest + threshold * (speeds[peak] - slowest))
    far = min(path[rest : rest + 2])
    if path[1] - far < smallest:
        raise NoGesture(f"no movement {way}")
    return [inner, peak + _vertex(*speeds[peak - 1 : peak + 2]), outer], speeds[peak], far


def _crossing(speeds: list[float], peak: int, step: int, level: float) -> float:
    """Where the values first fall through `level`, going from their peak."""
    place = peak
    while speeds[place] > level:
        if place == 0:  # a sharp extremum, which lies between two samples
            return 0.0
        place += step
    return place - step * (level - speeds[place]) / (speeds[place - step] - speeds[place])


def _vertex(before: float, here: float, after: float) -> float:
    """How far the top of the parabola through three samples lies from the middle one."""
    bend = before - 2 * here + after
    return max(-0.5, min(0.5, (before - after) / (2 * bend))) if bend < 0 else 0.0
