"""The picture of the mouth in matplotlib: each sensor's whole path for the figure, or one frame for the video."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from aaitk.report.anatomy import median
from aaitk.report.head_drawing import IDLE
from aaitk.report.midsagittal import OTHER_COLOUR, PART_SENSORS, Midsagittal, xy
from aaitk.report.scene import REBUILT_COLOUR, Scene, colour

INK, FAINT = "#24292f", "#5c6670"
STILL = ("skull", "vertebra")  # nothing passes behind these, so a video need not draw them again
GAP = complex(np.nan, np.nan)
CIRCLE, SQUARE = np.exp(2j * np.pi * np.arange(25) / 24), np.exp(1j * np.pi * np.arange(1, 10, 2) / 4)


class Mark(NamedTuple):
    points: np.ndarray  # (points,) complex mm, with NaN in gaps
    edge: str
    width: float = 1
    fill: str = ""
    is_dashed: bool = False


class MouthPlot(Artist):
    """It draws its `marks`, at first the head at rest. `weight` scales lines; `letter` is the names' size in points.

    An artist for each mark would take several times as long to change for each frame.
    """

    def __init__(self, axes: Axes, scene: Scene, weight: float, letter: float) -> None:
        super().__init__()
        self.scene, self.weight, self._axes = scene, weight, axes
        self.own, self.other = _Posed(scene), _Posed(scene.other) if scene.other and scene.other.sensors else None
        self.mouth, self.marks = self.own.mouth, list(self.own.parts(None).values())
        self._measured, self._deviations = scene.paths(scene.measured), scene.paths(scene.deviation)
        self._rebuilt = {sensor: scene.is_rebuilt(f"{sensor}_x") for sensor in self.mouth.paths}
        axes.set(xlim=self.mouth.view[::2], ylim=self.mouth.view[1::2], aspect="equal")
        axes.add_artist(self)
        for sensor, at in self.mouth.names.items():
            box = {"facecolor": "white", "edgecolor": colour(sensor), "lw": weight, "pad": letter / 5}
            axes.text(at.real, at.imag, sensor, ha="center", va="center_baseline", fontsize=letter, bbox=box)

    def draw(self, renderer: RendererBase) -> None:
        pen, to_pixels = renderer.new_gc(), Affine2D(self._axes.transData.get_matrix())
        pen.set_clip_rectangle(self._axes.bbox.frozen())
        for points, edge, width, fill, is_dashed in self.marks:
            pen.set_foreground(edge)
            pen.set_linewidth(width * self.weight)
            pen.set_dashes(0, [5 * self.weight, 2.5 * self.weight] if is_dashed else None)
            renderer.draw_path(pen, Path(xy(points)), to_pixels, to_rgba(fill) if fill else None)
        pen.restore()

    def whole_paths(self) -> Iterator[Mark]:
        yield from (Mark(path, f"{INK}99", 0.5) for path in self._measured.values())
        for path in self.other.mouth.paths.values() if self.other else ():
            yield Mark(path, OTHER_COLOUR, 0.8, is_dashed=True)
        for sensor, path in self.mouth.paths.items():
            yield Mark(np.array([median(path), self.mouth.names[sensor]]), FAINT, 0.5)
            yield Mark(np.where(self._rebuilt[sensor], path, GAP), REBUILT_COLOUR, 1.2)
            yield Mark(np.where(self._rebuilt[sensor], GAP, path), colour(sensor), 1.2)

    def moment(self, frame: int, other_frame: int = -1) -> Iterator[Mark]:
        """Frame -1 is one that the trajectories do not reach."""
        theirs, dot = self.other.parts(other_frame) if self.other else {}, 0.25 * self.mouth.letter
        for name, part in self.own.parts(frame).items():
            yield part
            if name in theirs and name in PART_SENSORS and theirs[name].fill != IDLE[0]:
                yield Mark(theirs[name].points, OTHER_COLOUR, 1.4, is_dashed=True)
        for place in self.other.places(other_frame).values() if self.other else ():
            yield Mark(place + dot * SQUARE, OTHER_COLOUR, 1, "white")
        for sensor, place in self.own.places(frame).items():
            own = REBUILT_COLOUR if self._rebuilt[sensor][frame] else colour(sensor)
            if sensor in self._deviations:
                yield Mark(place + xy(CIRCLE) * xy(self._deviations[sensor][frame]) @ (1, 1j), own, 0, f"{own}44")
            yield Mark(np.array([place, self.mouth.names[sensor]]), FAINT, 0.5)
            yield Mark(self.mouth.paths[sensor][: frame + 1][-self.mouth.trail_frames :], own, 1.5)
            yield Mark(place + dot * CIRCLE, "white", 1, own)
        yield from (Mark(path[frame] + dot * CIRCLE, INK) for path in self._measured.values() if frame >= 0)


class _Posed:
    def __init__(self, scene: Scene) -> None:
        self.mouth = mouth = Midsagittal.of(scene)
        self._poses = mouth.head.pose(mouth.paths, scene.sounds, scene.times) if mouth.head else np.empty(0)

    def places(self, frame: int) -> dict[str, complex]:
        """Of the sensors that have a value."""
        return {s: path[frame] for s, path in self.mouth.paths.items() if frame >= 0 and np.isfinite(path[frame])}

    def parts(self, frame: int | None) -> dict[str, Mark]:
        """With no frame, the head rests and has every sensor. A frame lacks the parts that are STILL."""
        if not (head := self.mouth.head):
            return {}
        known, parts = self.mouth.paths if frame is None else self.places(frame), {}
        for part in (each for each in head.outlines if frame is None or not each.name.startswith(STILL)):
            is_idle = part.name in PART_SENSORS and not known.keys() & PART_SENSORS[part.name]
            points = part.at(head.rest if frame is None or frame < 0 else self._poses[frame])
            fill, edge = IDLE if is_idle else (part.fill, part.edge)
            parts[part.name] = Mark(np.append(points, points[0]), edge, 1, fill)
        return parts
