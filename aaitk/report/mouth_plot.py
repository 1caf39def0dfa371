"""The picture of the mouth in matplotlib, for the figure and the video."""

from collections.abc import Collection

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Patch, Polygon

from aaitk.report.anatomy import Outline
from aaitk.report.head_drawing import IDLE
from aaitk.report.midsagittal import OTHER_COLOUR, PART_SENSORS, Midsagittal
from aaitk.report.scene import REBUILT_COLOUR, Scene, colour

INK, FAINT = "#24292f", "#5c6670"
GAP = complex(np.nan, np.nan)


def xy(points: np.ndarray | list[complex]) -> np.ndarray:
    """(n, 2) from (n,) complex points."""
    return np.column_stack([np.real(points), np.imag(points)])


class MouthPlot:
    """It starts with the head at rest. `weight` scales lines and dots; `letter` is the names' size, in points."""

    def __init__(self, axes: Axes, scene: Scene, weight: float, letter: float) -> None:
        self.axes, self.scene, self.weight, self.mouth = axes, scene, weight, Midsagittal.of(scene)
        self.paths = {s: path for s, path in scene.paths(scene.predicted).items() if s in self.mouth.names}
        self.measured = scene.paths(scene.measured)
        left, bottom, right, top = self.mouth.view
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", autoscale_on=False)
        self.shapes: dict[Outline, Polygon] = {}
        if head := self.mouth.head:
            for each in head.outlines:
                shape = Polygon(xy(each.at(head.rest)), facecolor=each.fill, edgecolor=each.edge, joinstyle="round")
                shape.set(linewidth=weight, zorder=1 if each.name == "tongue" else 1.2)
                self.shapes[each] = shape
                axes.add_artist(shape)
        self.rebuilt = {sensor: scene.is_rebuilt(f"{sensor}_x") for sensor in self.paths}
        self.colour_parts(self.paths)
        self.names = [
            axes.text(place.real, place.imag, sensor, ha="center", va="center_baseline", fontsize=letter, zorder=4)
            for sensor, place in self.mouth.names.items()
        ]
        for name in self.names:
            name.set_bbox({"facecolor": "white", "edgecolor": colour(name.get_text()), "lw": weight, "pad": letter / 5})

    def colour_parts(self, known_sensors: Collection[str]) -> None:
        for outline in filter(lambda each: each.name in PART_SENSORS, self.shapes):
            fill, edge = IDLE if _is_idle(outline.name, known_sensors) else (outline.fill, outline.edge)
            self.shapes[outline].set_facecolor(fill)
            self.shapes[outline].set_edgecolor(edge)

    def line(self, points: np.ndarray | list[complex], colour: str, width: float, **style: object) -> Line2D:
        line = Line2D(np.real(points), np.imag(points), color=colour, linewidth=width * self.weight)
        line.set(**style)
        self.axes.add_artist(line)
        return line

    def draw_whole_paths(self) -> None:
        others = other.paths(other.predicted) if (other := self.scene.other) else {}
        for sensor, path in self.paths.items():
            self.line([complex(*np.nanmedian(xy(path), axis=0)), self.mouth.names[sensor]], FAINT, 0.5)
            self.line(self.measured[sensor], INK, 0.5, alpha=0.6)
            if sensor in others:
                self.line(others[sensor], OTHER_COLOUR, 0.8, linestyle="--")
            if (rebuilt := self.rebuilt[sensor]).any():
                self.line(np.where(rebuilt, path, GAP), REBUILT_COLOUR, 1.2)
            self.line(np.where(rebuilt, GAP, path), colour(sensor), 1.2)


class MovingMouth(MouthPlot):
    """`moving` are the artists that `show` changes or covers, in painting order."""

    def __init__(self, axes: Axes, scene: Scene, weight: float, letter: float) -> None:
        super().__init__(axes, scene, weight, letter)
        self.poses = self.mouth.head.pose(self.paths, scene.sounds, scene.times) if self.mouth.head else None
        self.deviations = scene.paths(scene.deviation)
        dot = {"marker": "o", "markersize": 7 * weight, "markeredgewidth": weight, "markevery": [-1]}
        self.leaders = self.line([], FAINT, 0.5)
        self.trails = {sensor: self.line([GAP], colour(sensor), 1.5, mec="white", **dot) for sensor in self.paths}
        self.rings = self.line([], INK, 0, **dot | {"markevery": None, "mfc": "none"})
        self.errors = {s: Ellipse((0, 0), 0, 0, color=colour(s), alpha=0.27, lw=0, zorder=1.5) for s in self.paths}
        self.errors = self.errors if scene.deviation is not None else {}
        for error in self.errors.values():
            axes.add_artist(error)
        # Nothing passes behind these, so they need not be drawn again.
        self.shapes = {part: own for part, own in self.shapes.items() if not part.name.startswith(("skull", "vert"))}
        self.moving: list[Artist] = [*self.shapes.values(), *self.errors.values(), self.leaders, self.rings]
        self.moving += self.trails.values()
        if (other := scene.other) and other.sensors:
            self.other_paths, self.other_head = other.paths(other.predicted), Midsagittal.of(other).head
            head = self.other_head
            self.other_poses = head.pose(self.other_paths, other.sounds, other.times) if head else None
            self.dashes = {name: self.line([], OTHER_COLOUR, 1.4, linestyle="--") for name in PART_SENSORS}
            self.dashes["tongue"].set_zorder(1.1)
            self.squares = self.line([], OTHER_COLOUR, 0, marker="s", markersize=5.5 * weight, mfc="white")
            self.moving += [*self.dashes.values(), self.squares]
        self.moving.sort(key=Artist.get_zorder)

    def legend_entries(self) -> list[Artist]:
        """For the marks that only a moving mouth has."""
        entries: list[Artist] = [Line2D([], [], color=colour("TT"), marker="o", label="sensor, with its last 120 ms")]
        if self.scene.measured is not None:
            entries.append(Line2D([], [], color=INK, marker="o", mfc="none", ls="", label="measured sensor"))
        if self.scene.other:
            entries.append(Line2D([], [], color=OTHER_COLOUR, marker="s", mfc="white", ls="", label="other's sensor"))
        return [*entries, Patch(color=IDLE[0], label="lip or tongue with no data")]

    def show(self, frame: int | None, other_frame: int | None = None) -> None:
        """With no frame, the head rests and has no sensors."""
        at = {sensor: GAP if frame is None else path[frame] for sensor, path in self.paths.items()}
        if (head := self.mouth.head) and self.poses is not None:
            for outline, shape in self.shapes.items():
                shape.set_xy(xy(outline.at(head.rest if frame is None else self.poses[frame])))
        self.colour_parts(_known(at))
        self.leaders.set_data(xy([end for sensor in at for end in (at[sensor], self.mouth.names[sensor], GAP)]).T)
        self.rings.set_data(xy([] if frame is None else [path[frame] for path in self.measured.values()]).T)
        for sensor, trail in self.trails.items():
            recent = [GAP] if frame is None else self.paths[sensor][: frame + 1][-self.mouth.trail_frames :]
            trail.set_data(xy(recent).T)
            trail.set_color(REBUILT_COLOUR if frame is not None and self.rebuilt[sensor][frame] else colour(sensor))
        for sensor, error in self.errors.items():
            size = GAP if frame is None else 2 * self.deviations[sensor][frame]
            error.set(center=(at[sensor].real, at[sensor].imag), width=size.real, height=size.imag)
            error.set_visible(bool(np.isfinite(size + at[sensor])))
        if self.scene.other and self.scene.other.sensors:
            self._show_other(other_frame)

    def _show_other(self, frame: int | None) -> None:
        at = {sensor: GAP if frame is None else path[frame] for sensor, path in self.other_paths.items()}
        self.squares.set_data(xy(list(at.values())).T)
        for outline in self.other_head.outlines if self.other_head else []:
            if (line := self.dashes.get(outline.name)) and self.other_poses is not None:
                is_known = not _is_idle(outline.name, _known(at))
                line.set_data(xy(outline.at(self.other_poses[frame]) if is_known else []).T)


def _known(places: dict[str, complex]) -> list[str]:
    return [sensor for sensor, place in places.items() if np.isfinite(place)]


def _is_idle(part: str, known_sensors: Collection[str]) -> bool:
    return part in PART_SENSORS and set(PART_SENSORS[part]).isdisjoint(known_sensors)
