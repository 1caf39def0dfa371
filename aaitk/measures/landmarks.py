"""The seven landmarks of a gesture, from the speed of one signal. docs/measures.md defines them."""

import math
from typing import NamedTuple

import numpy as np

NEAR_S = 0.05  # how far outside its token a gesture's plateau may lie
REACH_S = 0.5  # how far from the token its movements are followed
RIPPLE = 0.1  # of the signal's range nearby: a smaller turn does not end a movement
SMALLEST_MM = 0.5  # sensors are not more exact than this
GAP = "gap in the token"


class NoGesture(Exception):
    """Its text goes in the `problem` column."""


class Landmarks(NamedTuple):
    onset_s: float
    peak_in_s: float
    target_s: float
    extremum_s: float
    release_s: float
    peak_out_s: float
    offset_s: float
    displacement_in_mm: float
    displacement_out_mm: float
    peak_speed_in_mm_s: float
    peak_speed_out_mm_s: float


class _Movement(NamedTuple):
    """In samples from the extremum, whether it runs forward or backward in time."""

    inner: float  # target or release
    peak: float
    outer: float  # onset or offset
    speed: float  # mm a sample
    far: float  # mm: the position where it comes to rest


def find_landmarks(
    height: np.ndarray, rate: float, first_s: float, start: float, end: float, threshold: float = 0.2
) -> Landmarks:
    """Of a maximum of `height`, (samples,) mm from `first_s`, for the token from `start` to `end` seconds."""
    low = max(0, int((start - REACH_S - first_s) * rate))
    window = height[low : int((end + REACH_S - first_s) * rate) + 2]
    begins, ends = (start - first_s) * rate - low, (end - first_s) * rate - low
    near = NEAR_S * rate
    if np.isnan(window[max(0, int(begins)) : int(ends) + 2]).any():
        raise NoGesture(GAP)
    top = _highest(window, begins, ends, near)
    ripple = RIPPLE * float(np.fmax.reduce(window) - np.fmin.reduce(window))
    values = window.tolist()
    closing = _movement(values[top + 1 :: -1], ripple, threshold, "in")
    opening = _movement(values[top - 1 :], ripple, threshold, "out")
    target, release = top - closing.inner, top + opening.inner
    if target > ends + near or release < begins - near:
        raise NoGesture("no extremum near the token")
    first = math.ceil(target)
    highest = first + int(window[first : int(release) + 1].argmax())
    extremum = min(max(highest + _vertex(*values[highest - 1 : highest + 2]), target), release)
    places = top - closing.outer, top - closing.peak, target, extremum, release, top + opening.peak, top + opening.outer
    return Landmarks._make(
        [first_s + (low + place) / rate for place in places]
        + [values[highest] - closing.far, values[highest] - opening.far, closing.speed * rate, opening.speed * rate]
    )


def _highest(window: np.ndarray, begins: float, ends: float, near: float) -> int:
    """The highest local maximum in the token, or else the nearest outside it, as a sample's number."""
    first = max(1, math.ceil(begins - near))
    part = window[first - 1 : int(ends + near) + 2]
    tops = (first + np.flatnonzero((part[1:-1] > part[:-2]) & (part[1:-1] >= part[2:]))).tolist()
    if not tops:
        raise NoGesture("no extremum near the token")
    return max(tops, key=lambda top: (-max(begins - top, top - ends, 0), window[top]))


def _movement(path: list[float], ripple: float, threshold: float, way: str) -> _Movement:
    """The fall along `path`, whose second value is the extremum."""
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
    if largest <= 0 or path[1] - lowest < max(ripple, SMALLEST_MM):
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
    if path[1] - far < SMALLEST_MM:
        raise NoGesture(f"no movement {way}")
    return _Movement(inner, peak + _vertex(*speeds[peak - 1 : peak + 2]), outer, speeds[peak], far)


def _crossing(speeds: list[float], peak: int, step: int, level: float) -> float:
    """Where the speed first falls through `level`, going from its peak."""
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
