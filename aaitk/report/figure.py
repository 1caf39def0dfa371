"""A still picture of a scene, as wide as a two-column paper."""

import logging
import textwrap
import warnings
from functools import reduce
from itertools import zip_longest
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from aaitk.errors import AaitkError
from aaitk.report.anatomy import field_of_view, outlines
from aaitk.report.scene import SENSOR_COLOURS, Scene, colour, spectrogram, unit
from aaitk.storage.atomic import whole_file
from aaitk.storage.overwrite import guarded, samples_source

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
INK = "#24292f"
LETTERS_ACROSS = 75  # about how many letters of a phone label fit across one column

STYLE: dict = {
    "text.parse_math": False,  # a "$" in a file name or a label is just that
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "font.size": 7,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.5,
    "ytick.major.width": 0.5,
}


def write_figure(scene: Scene, path: Path, *, overwrite: bool = False) -> None:
    """The format follows the suffix of `path`."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise AaitkError(f"cannot draw {path}: end its name in .png, .pdf or .svg (or .html for a page)")
    with (
        guarded("view", [path], [samples_source(scene.audio)], overwrite=overwrite),
        matplotlib.rc_context({**STYLE, "font.family": _font_families(scene)}),
        warnings.catch_warnings(record=True) as caught,
        whole_file(path) as scratch,
    ):
        draw_figure(scene).savefig(scratch, dpi=300)
    if path.suffix.lower() != ".svg" and any("missing from" in str(warning.message) for warning in caught):
        logging.getLogger(__name__).warning("%s: no font here has some characters; an .svg keeps them", path)


def _font_families(scene: Scene) -> list[str]:
    """The user's own, then any installed ones that have characters which those lack, such as Chinese."""

    def lacking(characters: set[str], family: str) -> set[str]:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        return {each for each in characters if not font.get_char_index(ord(each))}

    families = list(matplotlib.rcParams["font.family"])
    texts = [scene.title, scene.note, *scene.channels, *(phone.label for phone in scene.phones or ())]
    wanted = reduce(lacking, families, set(filter(str.isprintable, "".join(texts))))
    plain = {font.name for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    for family in sorted(plain):
        if wanted and "LastResort" not in family.replace(" ", "") and (left := lacking(wanted, family)) != wanted:
            families, wanted = [*families, family], left
    return families


def channel_columns(scene: Scene) -> list[list[str]]:
    """One or two columns of channels, with each sensor's x beside its y."""
    left, right = ([f"{sensor}_{axis}" for sensor in scene.sensors] for axis in "xy")
    rest = [name for name in scene.channel_order if name not in left + right]
    return [column for column in (left + rest[::2], right + rest[1::2]) if column]


def draw_figure(scene: Scene) -> Figure:
    columns = channel_columns(scene)
    rows = len(columns[0])
    mouth_inches, plots_inches = 2.9 if scene.sensors else 0.5, 1.2 + 0.48 * rows
    figure = Figure(figsize=(7, mouth_inches + plots_inches), layout="constrained")
    # Matplotlib's own wrapping reads "$" as maths whatever the style says.
    heading = [line for text in (scene.title, scene.note) for line in textwrap.wrap(text, 100, max_lines=4)]
    figure.suptitle("\n".join(heading), fontsize=8)
    halves = figure.add_gridspec(2, height_ratios=[mouth_inches, plots_inches])
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    if scene.sensors:
        draw_mouth(top.subplots(), scene)
    top.legend(handles=legend_entries(scene), loc="center right", frameon=False)

    grid = bottom.subplots(rows + 1, len(columns), sharex=True, squeeze=False, height_ratios=[1.6] + [1] * rows)
    for (first, *rest), channels in zip(grid.T, columns, strict=True):
        draw_sound(first, scene)
        for axes, channel in zip_longest(rest, channels):
            if channel is None:
                axes.yaxis.set_visible(False)
                axes.spines["left"].set_visible(False)
            else:
                draw_channel(axes, scene, channel)
        rest[-1].set_xlabel("time (s)")
    bottom.align_ylabels()
    return figure


def legend_entries(scene: Scene) -> list[Artist]:
    entries: list[Artist] = []
    if scene.measured is not None:
        entries.append(Line2D([], [], color=SENSOR_COLOURS["UL"], linewidth=1.2, label="predicted"))
        entries.append(Line2D([], [], color=INK, linewidth=0.5, label="measured"))
    if scene.deviation is not None:
        entries.append(Patch(color=SENSOR_COLOURS["UL"], alpha=0.2, linewidth=0, label="±1 s.d."))
    return entries


def draw_mouth(axes: Axes, scene: Scene) -> None:
    """Every sensor's whole path, over the head in its median posture."""
    centres = {sensor: np.nanmedian(scene.path(sensor, scene.predicted), axis=0) for sensor in scene.sensors}
    shapes = outlines(scene)
    for outline in shapes:
        axes.fill(*outline.at(centres).T, facecolor=outline.fill, edgecolor=outline.edge, linewidth=0.6)
    for sensor, centre in centres.items():
        path = scene.path(sensor, scene.predicted)
        axes.plot(*scene.path(sensor, scene.measured).T, color=INK, linewidth=0.3, alpha=0.6)
        axes.plot(*path.T, color=colour(sensor), linewidth=0.7)
        axes.text(centre[0], np.nanmin(path[:, 1]) - 2.5, sensor, ha="center", va="top")
    left, bottom, right, top = field_of_view(scene)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="forward (mm)", ylabel="up (mm)")
    axes.spines[:].set_visible(True)
    if shapes:
        axes.set_title("outlines are schematic", loc="right", pad=2, fontsize=5.5, color="#5c6670")


def draw_sound(axes: Axes, scene: Scene) -> None:
    extent = (scene.start, scene.end, 0, 8)
    axes.imshow(spectrogram(scene.audio), cmap="gray", vmin=0, vmax=255, aspect="auto", extent=extent)
    axes.set(ylabel="kHz", yticks=[0, 4, 8], xlim=extent[:2])
    letter_seconds = (scene.end - scene.start) / LETTERS_ACROSS
    free_from = [-np.inf, -np.inf]  # labels take two lines, so that short phones have room
    for start, end, label in scene.phones or []:
        middle, half = (start + end) / 2, (len(label) + 0.5) * letter_seconds / 2
        lines = [line for line, free in enumerate(free_from) if free <= middle - half]
        if lines and scene.start <= middle <= scene.end and len(label) < LETTERS_ACROSS / 3:
            free_from[lines[0]] = middle + half
            axes.text(middle, 8.3 + 1.1 * lines[0], label, ha="center", va="bottom", fontsize=4.5)


def draw_channel(axes: Axes, scene: Scene, channel: str) -> None:
    predicted, deviation = scene.column(channel, scene.predicted), scene.column(channel, scene.deviation)
    low, high = scene.value_range(channel)
    boundaries = sorted({time for phone in scene.phones or [] for time in (phone.start, phone.end)})
    axes.vlines(boundaries, low, high, color="#e3e6ea", linewidth=0.4, zorder=0)
    axes.fill_between(scene.times, predicted - deviation, predicted + deviation, color=colour(channel), alpha=0.2, lw=0)
    axes.plot(scene.times, predicted, color=colour(channel), linewidth=1.2)
    axes.plot(scene.times, scene.column(channel, scene.measured), color=INK, linewidth=0.5)
    axes.set(ylim=(low, high), ylabel=f"{channel}\n({unit(channel)})" if unit(channel) else channel)
    axes.yaxis.set_major_locator(MaxNLocator(3))
