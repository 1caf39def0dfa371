"""Telling from the shape of a mouth whether the unit and the axes are right."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from aaitk.io.track import ARTICULATORS, EmaTrack

# The first sensor lies beyond the second along the axis (0 forward, 1 up).
ORDER = (("UL", "LL", 1), ("UL", "LI", 1), ("TT", "TD", 0), ("TT", "TB", 0), ("UL", "TT", 0), ("LL", "TD", 0))
MIN_SHARE_ALONG_AXIS = 0.35  # of the distance between the two; a tilted head still passes
MOUTH_SIZE_MM = (10, 130)  # between the two articulators that are farthest apart
NEIGHBOURS_APART_MM = 5  # two coils alone may be neighbours on the tongue


def sensor_positions(track: EmaTrack) -> dict[str, np.ndarray]:
    """Sensor -> (samples, 3) mm; an axis that the track lacks is 0."""
    positions: dict[str, np.ndarray] = {}
    for channel, values in zip(track.channels, track.values.T, strict=True):
        sensor, _, axis = channel.rpartition("_")
        if sensor and axis in ("x", "y", "z"):
            positions.setdefault(sensor, np.zeros((len(values), 3), np.float32))[:, "xyz".index(axis)] = values
    return positions


def centre(positions: np.ndarray) -> np.ndarray:
    """(3,) median of (n, 3) positions; NaN if none was measured."""
    measured = positions[np.isfinite(positions).all(axis=1)]
    return np.median(measured, axis=0) if len(measured) else np.full(3, np.nan)


def anatomy_doubts(centres: Mapping[str, np.ndarray]) -> list[str]:
    """What is unlikely about sensors that lie at these (3,) typical positions."""
    known = {name: centres[name].astype(float) for name in ARTICULATORS if name in centres}
    known = {name: position for name, position in known.items() if np.isfinite(position).all()}
    doubts = []
    distances = [np.linalg.norm(first - second) for first, second in combinations(known.values(), 2)]
    least = MOUTH_SIZE_MM[0] if len(known) > 2 else NEIGHBOURS_APART_MM
    if distances and not least <= max(distances) <= MOUTH_SIZE_MM[1]:
        doubts.append(f"the sensors span {max(distances):.3g} mm, which is no mouth's size: check the unit")
    for axis, relation, option in ((0, "in front of", "forward"), (1, "above", "up")):
        pairs = [(a, b) for a, b, along in ORDER if along == axis and a in known and b in known]
        for first, second in pairs:
            step = known[first] - known[second]
            if step[axis] <= MIN_SHARE_ALONG_AXIS * np.linalg.norm(step):
                doubts.append(f"{first} is not {relation} {second}: check the sensors' channels and the {option} axis")
                break
    return doubts
