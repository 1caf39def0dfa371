"""A schematic midsagittal head, fitted around a scene's sensors.

Every point of an outline is a fixed place plus a weighted sum of sensor positions. So the figure
and the page draw any frame with one matrix product, and neither knows any anatomy.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from aaitk.report.scene import Scene

# Where the sensors sit in the drawing below: mm from the tip of the upper incisors.
REST = {"UL": (13, 7), "LL": (11, -17), "LI": (-1, -17), "TT": (-15, -2), "TB": (-30, 5), "TD": (-46, 5)}
TONGUE = ("TT", "TB", "TD")
# For a missing sensor: those that may move its part, best first, and the share of their motion that it takes.
STAND_INS = {"TT": ("TB", "TD"), "TB": ("TT", "TD"), "TD": ("TB", "TT"), "LI": ("LL",), "LL": ("LI",), "UL": ()}
JAW_SHARE_OF_LIP = 0.5
RETRACTION_LIMIT = -56  # the x in the drawing behind which a tongue sensor would hit the velum
LIP_REACH = (2, 9, 16)  # mm from a lip's sensor to its inner edge: least, usual, most
LEAST_OPENING = 8  # mm between the lips at their widest, so that a held vowel is not drawn shut
# Sensors tilted or displaced more than this from REST are not in a mouth that faces right.
MAX_TILT = np.radians(60)
MAX_MISFIT = 20  # mm
MARGINS = ((36, 24), (16, 20))  # mm shown behind and below the sensors, and before and above them


class Knot(NamedTuple):
    x: float
    y: float
    anchors: str  # the knot is displaced by the mean of these sensors' displacements from REST
    motion: float = 0.0  # and takes this share of their movement


@dataclass(frozen=True)
class Outline:
    fill: str
    edge: str
    sensors: list[str]
    offsets: np.ndarray  # (points, 2) mm
    weights: np.ndarray  # (points, sensors)

    def at(self, positions: dict[str, np.ndarray]) -> np.ndarray:
        """(points, 2) mm, given each sensor's (2,) position."""
        return self.offsets + self.weights @ np.reshape([positions[sensor] for sensor in self.sensors], (-1, 2))


# fmt: off
TONGUE_KNOTS = [
    Knot(-50, -66, "TD LI"), Knot(-58, -48, "TD", 0.2), Knot(-63, -25, "TD", 0.5), Knot(-58, -5, "TD", 0.8),
    Knot(-46, 5, "TD", 1), Knot(-30, 5, "TB", 1), Knot(-15, -2, "TT", 1), Knot(-10, -6.5, "TT", 1),
    Knot(-12, -11, "TT", 0.9), Knot(-16, -17, "TT LI", 0.8), Knot(-15, -30, "LI", 1), Knot(-30, -44, "LI", 0.5),
]
ROOF_KNOTS = [
    Knot(-7, 9, "UL TT"), Knot(-16, 11, "TT"), Knot(-24, 15, "TT TB"), Knot(-31, 16, "TB"),
    Knot(-38, 16, "TB TD"), Knot(-46, 15, "TD"), Knot(-53, 13, "TD"), Knot(-60, 8, "TD"),
]
NOSE_KNOTS = [
    Knot(12, 120, "UL"), Knot(17, 50, "UL"), Knot(25, 32, "UL"), Knot(22, 26, "UL"), Knot(13, 22, "UL"),
    Knot(11.5, 15, "UL", 0.5),
]
VELUM_KNOTS = [
    Knot(-66, 1, "TD"), Knot(-70, 1, "TD"), Knot(-69, 12, "TD"), Knot(-58, 21, "TD"), Knot(-38, 25, "TB TD"),
    Knot(-22, 29, "TB"), Knot(-24, 45, "TB"), Knot(-30, 120, "TB"),
]
THROAT_KNOTS = [
    Knot(-200, 120, "TD"), Knot(-75, 120, "TD"), Knot(-73, 45, "TD"), Knot(-76, 15, "TD"), Knot(-76, -15, "TD"),
    Knot(-73, -45, "TD"), Knot(-72, -110, "TD"), Knot(-200, -110, "TD"),
]
CHIN_KNOTS = [
    Knot(6, -24, "LL LI", 1), Knot(6, -33, "LL LI", 1), Knot(5, -44, "LI", 1), Knot(-7, -52, "LI", 1),
    Knot(-30, -55, "LI", 0.6), Knot(-38, -70, "TD LI"), Knot(-36, -110, "TD"), Knot(-54, -110, "TD"),
    Knot(-57, -60, "TD LI"), Knot(-47, -42, "TD LI", 0.2), Knot(-26, -31, "LI", 0.5), Knot(-14, -24, "LI", 1),
    Knot(-8, -16, "LI", 1), Knot(-2, -17, "LI", 1),
]
UPPER_TOOTH_KNOTS = [
    Knot(x, y, "UL TT") for x, y in [(-4, 16), (-5.5, 9), (-3, 4), (0, 0), (1.3, 4), (0, 10), (-4, 16)]
]
LOWER_TOOTH_KNOTS = [
    Knot(x, y, "LI", 1) for x, y in [(-6, -24), (-7, -16), (-5, -11), (-2.5, -7), (-1, -11), (-2, -18), (-6, -24)]
]
# fmt: on

SKIN = ("#f1e4da", "#b9a192")
MUSCLE = ("#eeb4ae", "#bd6f6c")
ENAMEL = ("#ffffff", "#a39a90")


def lip_knots(sensor: str, reach: float) -> list[Knot]:
    """From the lip's sensor round its inner edge, `reach` mm higher, to the teeth."""
    x, y = REST[sensor]
    shape = [(0, 0), (-0.5, 0.55), (-4.5, 1), (-9, 0.7)]
    return [Knot(x + forward, y + share * reach, sensor, 1) for forward, share in shape]


class Mouth:
    """Bends the drawing to fit the (frames, 2) paths of some of the sensors in REST."""

    def __init__(self, paths: dict[str, np.ndarray]) -> None:
        self.paths = paths
        self.tongue = np.concatenate([np.empty((0, 2)), *(paths[s] for s in TONGUE if s in paths)])
        self.centres = {sensor: np.nanmedian(path, axis=0) for sensor, path in paths.items()}
        shifts = {sensor: centre - REST[sensor] for sensor, centre in self.centres.items()}
        common: np.ndarray = np.mean(list(shifts.values()), axis=0)
        self.fits = all(np.linalg.norm(shift - common) < MAX_MISFIT for shift in shifts.values())
        self.movers = {s: next((m for m in (s, *STAND_INS[s]) if m in paths), "") for s in REST}
        self.shifts = {sensor: shifts.get(mover, common) for sensor, mover in self.movers.items()}

    def place(self, knot: Knot) -> np.ndarray:
        """(2,) where the knot is while every sensor is at its centre."""
        return np.mean([self.shifts[anchor] for anchor in knot.anchors.split()], axis=0) + (knot.x, knot.y)

    def outline(self, colours: tuple[str, str], knots: list[Knot]) -> Outline:
        weights = {sensor: np.zeros(len(knots)) for sensor in self.paths}
        for index, knot in enumerate(knots):
            anchors = knot.anchors.split()
            for anchor in anchors:
                if mover := self.movers[anchor]:
                    share = JAW_SHARE_OF_LIP if (anchor, mover) == ("LI", "LL") else 1
                    weights[mover][index] += share * knot.motion / len(anchors)
        sensors = [sensor for sensor in weights if weights[sensor].any()]
        places = np.array([self.place(knot) for knot in knots])
        offsets = places - sum(np.outer(weights[sensor], self.centres[sensor]) for sensor in sensors)
        # A spline is linear in its knots, so offsets and weights can be interpolated apart.
        # Spacing the knots by the root of their distance keeps it from looping.
        along = np.cumsum([0, *np.sqrt(np.linalg.norm(np.diff(places, axis=0), axis=1) + 0.1)])
        steps = np.interp(np.arange(8 * len(knots) - 7) / 8, np.arange(len(knots)), along)
        table = np.column_stack([offsets, *(weights[sensor] for sensor in sensors)])
        curve = CubicSpline(along, table, bc_type="natural")(steps)
        return Outline(*colours, sensors, curve[:, :2], curve[:, 2:])

    def set_back(self, knots: list[Knot]) -> list[Knot]:
        """Move whatever is behind the tongue far enough back to leave room for its retraction."""
        limit = self.place(Knot(RETRACTION_LIMIT, 0, "TD"))[0]
        excess = limit - np.nanmin(self.tongue[:, 0], initial=limit)
        return [knot._replace(x=knot.x - excess) if knot.x < RETRACTION_LIMIT else knot for knot in knots]

    def roof(self) -> list[Knot]:
        """The palate, raised wherever the tongue would go through it."""
        knots = []
        for knot in self.set_back(ROOF_KNOTS):
            x, y = self.place(knot)
            clearing = self.tongue[np.abs(self.tongue[:, 0] - x) < 6, 1] + 1.5
            knots.append(knot._replace(y=knot.y + clearing.max(initial=y) - y))
        return knots

    def lip_reach(self) -> float:
        """Lips are as thick as they can be without overlapping."""
        least, usual, most = LIP_REACH
        if not {"UL", "LL"} <= self.paths.keys():
            return usual
        gaps = (self.paths["UL"] - self.paths["LL"])[:, 1]
        gaps = gaps[np.isfinite(gaps)]
        shut = min(gaps.min(initial=np.inf), gaps.max(initial=0) - LEAST_OPENING)
        return float(np.clip(shut / 2, least, most))


def head_tilt(paths: dict[str, np.ndarray]) -> float:
    """The anticlockwise turn, in radians, that best lays REST over the sensors. Corpora differ in what is level."""
    if paths.keys() <= set(TONGUE) or paths.keys().isdisjoint(TONGUE):
        return 0.0  # sensors so close together say nothing about the head
    drawn = np.array([complex(*REST[sensor]) for sensor in paths])
    found = np.array([complex(*np.nanmedian(path, axis=0)) for path in paths.values()])
    return float(np.angle(np.vdot(drawn - drawn.mean(), found - found.mean())))


def outlines(scene: Scene) -> list[Outline]:
    """Filled shapes, in drawing order. There are none unless the sensors lie as in a mouth."""
    paths = {sensor: scene.path(sensor, scene.predicted) for sensor in scene.sensors if sensor in REST}
    if len(paths) < 2:
        return []
    tilt = head_tilt(paths)
    levelling = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    mouth = Mouth({sensor: path @ levelling for sensor, path in paths.items()})
    if abs(tilt) > MAX_TILT or not mouth.fits:
        return []
    reach = mouth.lip_reach()
    upper_lip = [*lip_knots("UL", -reach), Knot(-1, 9, "UL TT")]
    parts = [
        (SKIN, mouth.set_back(THROAT_KNOTS)),
        (MUSCLE, TONGUE_KNOTS if mouth.movers["TT"] else []),
        (SKIN, [*NOSE_KNOTS, *upper_lip, *mouth.roof(), *mouth.set_back(VELUM_KNOTS)]),
        (SKIN, [*CHIN_KNOTS[-1:], *lip_knots("LL", reach)[::-1], *CHIN_KNOTS]),
        (ENAMEL, UPPER_TOOTH_KNOTS),
        (ENAMEL, LOWER_TOOTH_KNOTS if "LI" in paths else []),
    ]
    level = [mouth.outline(colours, knots) for colours, knots in parts if knots]
    return [replace(outline, offsets=outline.offsets @ levelling.T) for outline in level]


def field_of_view(scene: Scene) -> tuple[float, float, float, float]:
    """Left, bottom, right and top in mm, around every sensor. The scene must have one."""
    points = np.concatenate([scene.path(s, v) for s in scene.sensors for v in (scene.predicted, scene.measured)])
    left, bottom = np.nanmin(points, axis=0) - MARGINS[0]
    right, top = np.nanmax(points, axis=0) + MARGINS[1]
    return left, bottom, right, top
