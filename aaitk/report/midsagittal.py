"""What the picture of the mouth shows, on the page, in the figure and in the video: a head, sensors and their names."""

import base64
from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.anatomy import TONGUE
from aaitk.errors import option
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


class Midsagittal:
    """There is no `head` if the sensors do not lie as in a mouth. `more` are other paths to keep in view."""

    def __init__(self, head: Head | None, paths: Paths, more: Sequence[np.ndarray] = ()) -> None:
        def is_near(path: np.ndarray) -> bool:  # a reference on the nose or an ear would leave the mouth little room
            return not head or bool(abs(median(path) - head.placed(MIDDLE)) < FAR)

        self.head, self.paths = head, {s: path for s, path in paths.items() if s in NAME_PLACES or is_near(path)}
        points = np.concatenate([plausible(path) for path in (*self.paths.values(), *filter(is_near, more))])
        corners = np.concatenate([points - MARGIN * (1 + 1j), points + MARGIN * (1 + 1j)])
        if head:
            outer = [33 + 38j, -30 + 1j * (max(head.roof.imag.max(), 15) + 26), head.wall - 7 + 15j]
            outer += [head.centres[lip] + NAME_PLACES[lip] + MARGIN for lip in ("UL", "LL")]
            corners = np.append(corners, head.placed(np.array([*outer, head.wall - 5 - 45j, -5 - 62j, 30 - 25j])))
        self.view = corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()  # mm
        self.letter = np.ptp(corners.real) / LETTERS_HIGH  # mm
        self.names = _name_places(head, self.paths, self.letter)  # they keep still, and lines lead to the sensors
        self.trail_frames = round(TRAIL_SECONDS * FRAME_RATE)

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """The scene must have a sensor."""
        paths, others = scene.paths(scene.predicted), scene.other.paths(scene.other.predicted) if scene.other else {}
        head = scene.head or fit_head(paths, scene.times, scene.sounds, scene.palate)
        mouth = cls(head, paths, [*scene.paths(scene.measured).values(), *others.values()])
        mouth.trail_frames = int(np.searchsorted(scene.times, scene.times[0] + TRAIL_SECONDS))
        return mouth

    def caption(self, scene: Scene | None = None, is_moving: bool = True) -> str:
        if not self.names.keys() & NAME_PLACES.keys():
            return f"No sensor has a name such as TT, so no head is drawn. Name them with {option('sensors')}."
        if not self.head:
            return "The sensors do not lie as in a mouth that faces right, so no head is drawn."
        data = "coloured " * bool(scene and scene.rebuilt_sensors) + ("dots" if is_moving else "paths")
        caption = f"Only the {data}{' and the palate' * self.head.is_traced} are data. The rest is drawn to fit them."
        has_nasals = is_moving and scene and scene.sounds.nasals
        return caption + " The velum is lowered where the label is a nasal; it is not measured." * bool(has_nasals)

    def packed(self, paths: Paths, sounds: Sounds = UNLABELLED, times: np.ndarray | None = None) -> str:
        """Each frame's pose less the resting one, as tract.js reads it: base64 of (frames, handles, 2) int16."""
        moves = self.head.pose(paths, sounds, times) - self.head.rest if self.head else np.empty(0)
        return base64.b64encode(np.rint(xy(moves) / POSE_UNIT).clip(-32767, 32767).astype("<i2").tobytes()).decode()

    def describe(self, scene: Scene | None = None) -> dict[str, object]:
        """As tract.js reads it. Without a scene, the moves are sent later."""
        return {
            "view": self.view,
            "caption": self.caption(scene),
            "moves": scene and self.packed(self.paths, scene.sounds, scene.times),
            "letter": self.letter,
            "sensors": [
                {"name": name, "colour": colour(name), "label": xy(at).tolist()} for name, at in self.names.items()
            ],
            "partSensors": PART_SENSORS,
            "outlines": [
                {**vars(outline), "offsets": xy(outline.offsets).tolist(), "weights": outline.weights.round(4).tolist()}
                for outline in (self.head.outlines if self.head else [])
            ],
            "rest": xy(self.head.rest).tolist() if self.head else [],
            "moveUnit": POSE_UNIT,
            "idle": IDLE,
            "otherColour": OTHER_COLOUR,
            "rebuiltColour": REBUILT_COLOUR,
            "trailFrames": self.trail_frames,
        }


def xy(points: ArrayLike) -> np.ndarray:
    """With a last axis for x and y, in place of each complex point."""
    return np.array(points, complex, order="C")[..., None].view(float).round(3)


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
