"""What the picture of the mouth shows, on the page, in the figure and in the video: a head, sensors and their names."""

import base64
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.anatomy import TONGUE
from aaitk.errors import option
from aaitk.io.interval import clip
from aaitk.report.anatomy import Head, Paths, fit_head, median, plausible
from aaitk.report.head_drawing import IDLE
from aaitk.report.scene import REBUILT_COLOUR, Scene, colour
from aaitk.report.sounds import UNLABELLED, Sounds

OTHER_COLOUR = "#7a3e9d"  # of a second recording
TRAIL_SECONDS = 0.12
MARGIN = 8  # mm around the sensors
LETTERS_HIGH = 30  # how many lines of a name fit into the picture's width
POSE_UNIT = 0.02  # mm, in the page's 16-bit poses
# Where a name is best put, in mm from its sensor, with the head level.
NAME_PLACES = {"UL": 14 + 1j, "LL": 15 - 4j, "LI": -5 - 15j, "TT": -8 - 15j, "TB": -3 - 27j, "TD": -2 - 18j}
MIDDLE, FAR = np.array(-25 - 10j), 60  # mm: of the mouth; from there, of a sensor that is not shown in it
ELSEWHERE = -8j
# A part is grey when none of its sensors has a value. These are also the parts that a second recording shows.
PART_SENSORS = {"tongue": TONGUE, "upper lip": ("UL",), "lower lip": ("LL",)}


@dataclass(frozen=True, eq=False)
class Midsagittal:
    head: Head | None  # none if the sensors do not lie as in a mouth
    view: tuple[float, float, float, float]  # left, bottom, right and top, in mm
    names: dict[str, complex]  # where each sensor's name stands. It keeps still, and a line leads to the sensor.
    trail_frames: int = round(TRAIL_SECONDS * FRAME_RATE)
    has_rebuilt: bool = False
    has_nasals: bool = False

    @classmethod
    def around(cls, head: Head | None, paths: Paths, more: Paths | None = None) -> Self:
        """`paths` has at least one sensor; `more` are other points to keep in view."""
        points = np.concatenate([plausible(path) for path in (*paths.values(), *(more or {}).values())])
        corners = np.concatenate([points - MARGIN * (1 + 1j), points + MARGIN * (1 + 1j)])
        if head:
            outer = [33 + 38j, -30 + 1j * (max(head.roof.imag.max(), 15) + 26), head.wall - 7 + 15j]
            outer += [head.centres[lip] + NAME_PLACES[lip] + MARGIN for lip in ("UL", "LL")]
            corners = np.append(corners, head.placed(np.array([*outer, head.wall - 5 - 45j, -5 - 62j, 30 - 25j])))
        view = (corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max())
        return cls(head, view, _name_places(head, paths, (view[2] - view[0]) / LETTERS_HIGH))

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """The scene must have a sensor."""
        paths = scene.paths(scene.predicted)
        more = {f"measured {sensor}": path for sensor, path in scene.paths(scene.measured).items()}
        more |= scene.other.paths(scene.other.predicted) if scene.other else {}
        sounds = Sounds.of(clip(scene.phones or [], scene.start, scene.end), scene.alphabet)
        head = scene.head or fit_head(paths, scene.times - scene.start, scene.audio, scene.palate, sounds)
        if head:  # a reference on the nose or an ear would leave little room for the mouth
            far = {s for s in paths.keys() - NAME_PLACES if abs(median(paths[s]) - head.placed(MIDDLE)) > FAR}
            paths, more = ({s: path for s, path in each.items() if s.split()[-1] not in far} for each in (paths, more))
        trail_frames = int(np.searchsorted(scene.times, scene.times[0] + TRAIL_SECONDS))
        mouth = replace(cls.around(head, paths, more), trail_frames=trail_frames)
        return replace(mouth, has_rebuilt=bool(scene.rebuilt_sensors), has_nasals=bool(scene.sounds.nasals))

    @property
    def letter(self) -> float:
        """The size of a name's letters, in mm."""
        return (self.view[2] - self.view[0]) / LETTERS_HIGH

    @property
    def caption(self) -> str:
        if not self.names.keys() & NAME_PLACES.keys():
            return f"No sensor has a name such as TT, so no head is drawn. Name them with {option('sensors')}."
        if not self.head:
            return "The sensors do not lie as in a mouth that faces right, so no head is drawn."
        data = "coloured " * self.has_rebuilt + "dots" + " and the palate" * self.head.is_traced
        velum = " The velum is lowered where the label is a nasal; it is not measured." * self.has_nasals
        return f"Only the {data} are data. The rest is drawn to fit them.{velum}"

    def packed_moves(self, paths: Paths, sounds: Sounds = UNLABELLED, times: np.ndarray | None = None) -> str:
        """Each frame's pose less the resting one, as tract.js reads it: base64 of (frames, handles, 2) int16."""
        moves = self.head.pose(paths, sounds, times) - self.head.rest if self.head else np.empty(0)
        steps = np.rint(np.stack([moves.real, moves.imag], axis=-1) / POSE_UNIT).clip(-32767, 32767)
        return base64.b64encode(steps.astype("<i2").tobytes()).decode()

    def describe(self) -> dict[str, object]:
        """As tract.js reads it, but for `packed_moves`."""
        return {
            "view": self.view,
            "caption": self.caption,
            "letter": self.letter,
            "sensors": [{"name": name, "colour": colour(name), "label": pairs(at)} for name, at in self.names.items()],
            "partSensors": PART_SENSORS,
            "outlines": [
                {**vars(outline), "offsets": pairs(outline.offsets), "weights": outline.weights.round(4).tolist()}
                for outline in (self.head.outlines if self.head else [])
            ],
            "rest": pairs(self.head.rest) if self.head else [],
            "moveUnit": POSE_UNIT,
            "idle": IDLE,
            "otherColour": OTHER_COLOUR,
            "rebuiltColour": REBUILT_COLOUR,
            "trailFrames": self.trail_frames,
        }


def describe_mouth(scene: Scene) -> dict[str, object] | None:
    """For the page; none if the scene has no sensor."""
    if not scene.sensors:
        return None
    mouth = Midsagittal.of(scene)
    moves = mouth.packed_moves(scene.paths(scene.predicted), scene.sounds, scene.times)
    return mouth.describe() | {"moves": moves}


def pairs(points: np.ndarray | complex) -> list:
    """[x, y] in place of each point."""
    return np.stack([np.real(points), np.imag(points)], axis=-1).astype(float).round(3).tolist()


def _name_places(head: Head | None, paths: Paths, letter: float) -> dict[str, complex]:
    """Each name takes the free place nearest to its best one."""
    steps = letter * np.array(sorted((complex(2.2 * x, 1.3 * y) for x, y in product(range(-6, 7), repeat=2)), key=abs))
    places: dict[str, complex] = {}
    for sensor, path in paths.items():
        best = median(path) + ELSEWHERE * letter / 4
        if head and sensor in NAME_PLACES:
            best = complex(head.placed(np.array(head.centres[sensor] + NAME_PLACES[sensor])))
        free = best + steps
        for name, place in places.items():
            apart = free - place
            free = free[(abs(apart.imag) > 1.25 * letter) | (abs(apart.real) > 0.4 * letter * len(f"{sensor} {name}"))]
        places[sensor] = complex(next(iter(free), best))
    return places
