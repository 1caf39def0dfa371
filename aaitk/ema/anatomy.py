"""Telling from the shape of a mouth whether the unit and the axes are right, and whether each coil is in its place."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, get_args

import numpy as np

from aaitk.config.ema_layout import Axis
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories

Centres = Mapping[str, np.ndarray]  # sensor -> (3,) typical position in mm, NaN if it was not measured

TONGUE = ("TT", "TB", "TD")
# Where labs usually put the sensors in an adult's mouth, as forward + 1j * up, in mm.
USUAL_MOUTH = {"UL": 0j, "LL": -4 - 28j, "LI": -15 - 26j, "TT": -26 - 10j, "TB": -40 - 4j, "TD": -55 - 2j}
STIFFNESS_MM2 = 300  # keeps two neighbouring coils from turning and stretching the usual mouth at will
# From where the other sensors put it. Real speakers reach 16 mm, and a jaw sensor on the chin is farther off.
WELL_PLACED_MM, OUT_OF_PLACE_MM = 22, 35
CLEARLY_NEARER_MM = 7
# The first sensor lies beyond the second along the axis (0 forward, 1 up).
ORDER = (("UL", "LL", 1), ("UL", "LI", 1), ("TT", "TD", 0), ("TT", "TB", 0), ("UL", "TT", 0), ("LL", "TD", 0))
MIN_SHARE_ALONG_AXIS = 0.2  # of the distance between the two; a tilted head still passes
SIZES = (0.25, 2.5)  # times the usual mouth's
ORIENTATIONS = [(forward, up) for up in get_args(Axis) for forward in get_args(Axis) if forward[-1] != up[-1]]


class Doubt(NamedTuple):
    detail: str  # what is unlikely, and what to check
    sensor: str = ""  # the one to blame, unless the doubt holds for all


def sensor_paths(track: Trajectories) -> tuple[list[str], np.ndarray]:
    """The sensors, and their (sensors, 3, samples) mm; an axis that the track lacks is 0."""
    axes = {column: name for column, name in enumerate(track.channels) if name[1:].endswith(("_x", "_y", "_z"))}
    sensors = list(dict.fromkeys(name[:-2] for name in axes.values()))
    paths = np.zeros((len(sensors), 3, len(track.values)), np.float32)
    for column, name in axes.items():
        paths[sensors.index(name[:-2]), "xyz".index(name[-1])] = track.values[:, column]
    return sensors, paths


def sensor_positions(track: Trajectories) -> dict[str, np.ndarray]:
    """Sensor -> (samples, 3) mm."""
    sensors, paths = sensor_paths(track)
    return dict(zip(sensors, paths.swapaxes(1, 2), strict=True))


def centre(positions: np.ndarray) -> np.ndarray:
    """(3,) median of (n, 3) positions; NaN if none was measured."""
    measured = np.sort(positions[np.isfinite(positions).all(axis=1)], axis=0)  # np.median is slow to start
    count = len(measured)
    return (measured[(count - 1) // 2] + measured[count // 2]) / 2 if count else np.full(3, np.nan)


def anatomy_doubts(centres: Centres) -> list[Doubt]:
    """What is unlikely about sensors that lie at these positions."""
    known = articulators(centres)
    if wrong_size := size_doubt(known):
        return [wrong_size]
    disorder = list(_order_doubts(known))
    swapped = {(a, b): known | {a: known[b], b: known[a]} for a, b in combinations(known, 2)}
    if disorder:
        rearranged = [*swapped.values(), *(turned(known, *axes) for axes in ORIENTATIONS)]
        if any(_is_mouth(each, WELL_PLACED_MM) for each in rearranged):
            return disorder
    for pair, other in swapped.items():
        gain = min(misplacement(name, known) - misplacement(name, other) for name in pair)
        if gain > CLEARLY_NEARER_MM and _is_mouth(other, WELL_PLACED_MM):
            return [Doubt(f"{pair[0]} and {pair[1]} lie in each other's places: check the sensors' channels")]
    if _is_mouth(known, OUT_OF_PLACE_MM):
        return []
    return _strays(known) or disorder or [Doubt("the sensors do not lie as in a mouth: check their channels")]


def size_doubt(centres: Centres) -> Doubt | None:
    """Every distance must be wrong for the unit to be blamed, since one stray coil can lie anywhere."""
    known = articulators(centres)
    pairs = list(combinations(known, 2))
    distances = np.array([math.dist(known[a], known[b]) for a, b in pairs])
    sizes = distances / [abs(USUAL_MOUTH[a] - USUAL_MOUTH[b]) for a, b in pairs]
    if pairs and (sizes.max() < SIZES[0] or sizes.min() > SIZES[1]):
        return Doubt(f"the sensors span {distances.max():.3g} mm, which is no mouth's size: check the unit")
    return None


def misplacement(sensor: str, centres: Centres) -> float:
    """Millimetres from `sensor` to its place in the usual mouth, when that is fitted to the other sensors."""
    others = articulators(centres)
    if (position := others.pop(sensor, None)) is None or not others:
        return 0.0
    usual, points = np.array([USUAL_MOUTH[name] for name in others]), np.array(list(others.values()))
    if len(others) == 1:  # which says nothing of the head's tilt
        return float(abs(np.linalg.norm(position - points[0]) - abs(USUAL_MOUTH[sensor] - usual[0])))
    found, arms = points[:, 0] + 1j * points[:, 1], usual - usual.mean()
    turn = (np.vdot(arms, found) + STIFFNESS_MM2) / (np.vdot(arms, arms) + STIFFNESS_MM2)
    place = found.mean() + turn * (USUAL_MOUTH[sensor] - usual.mean())
    lateral = points[points[:, 2] != 0, 2]  # a sensor without that axis has 0
    midline = np.median(lateral) if len(lateral) and position[2] else position[2]
    return float(np.linalg.norm(position - [place.real, place.imag, midline]))


def turned(centres: Centres, forward: str, up: str) -> dict[str, np.ndarray]:
    """From a file's axes to ours."""
    rotation = rotation_to(forward, up)
    return {name: rotation @ position for name, position in centres.items()}


def rotation_to(forward: str, up: str) -> np.ndarray:
    """(3, 3): our x, y and z as rows, in the axes of a file."""
    x, y = (np.eye(3)["xyz".index(axis[-1])] * (-1 if axis.startswith("-") else 1) for axis in (forward, up))
    return np.array([x, y, np.cross(x, y)])


def mouth_axes(centres: Centres, candidates: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Those (forward, up) that make a mouth of a file's positions.

    It takes three sensors, on the tongue and off it: fewer, numbered from the wrong end, would pass for a mouth turned.
    """
    known = articulators(centres)
    if len(known) < 3 or not 0 < len(known.keys() & TONGUE) < len(known):
        return []
    return [axes for axes in candidates if _is_mouth(turned(known, *axes), OUT_OF_PLACE_MM)]


def is_in_order(centres: Centres) -> bool:
    """Whether the sensors lie front to back and top to bottom as they should."""
    return not any(_order_doubts(articulators(centres)))


def articulators(centres: Centres) -> dict[str, np.ndarray]:
    """The standard sensors that were measured."""
    known = [name for name in ARTICULATORS if name in centres and np.isfinite(centres[name]).all()]
    return {name: centres[name].astype(float) for name in known}


def _is_mouth(known: Centres, tolerance_mm: float) -> bool:
    return is_in_order(known) and all(misplacement(name, known) <= tolerance_mm for name in known)


def _order_doubts(known: Centres) -> Iterator[Doubt]:
    for axis, relation, option in ((0, "in front of", "forward"), (1, "above", "up")):
        pairs = [(a, b) for a, b, along in ORDER if along == axis and a in known and b in known]
        for first, second in pairs:
            step = known[first] - known[second]
            if step[axis] <= MIN_SHARE_ALONG_AXIS * np.linalg.norm(step):
                yield Doubt(f"{first} is not {relation} {second}: check the sensors' channels and the {option} axis")
                break


def _strays(known: Centres) -> list[Doubt]:
    """The fewest sensors that lie far out of place, and without which the others make a mouth."""
    for count in range(1, (len(known) + 1) // 2):
        explanations = []
        for strays in combinations(known, count):
            rest = {name: position for name, position in known.items() if name not in strays}
            away = {name: misplacement(name, rest | {name: known[name]}) for name in strays}
            if min(away.values()) > WELL_PLACED_MM and _is_mouth(rest, WELL_PLACED_MM):
                explanations.append((max(misplacement(name, rest) for name in rest), away))
        if explanations:
            _, away = min(explanations, key=lambda explanation: explanation[0])
            cause = "mm from its place in a mouth: check its channel and its coil"
            return [Doubt(f"{name} lies {far:.0f} {cause}", name) for name, far in away.items()]
    return []
