"""A still picture of a scene, as wide as a two-column paper."""

import logging
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from aaitk.ema.tract_variables import CONSTRICTIONS
from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file
from aaitk.io.overwrite import guarded, samples_source
from aaitk.report.midsagittal import OTHER_COLOUR
from aaitk.report.mouth_plot import FAINT, INK, MouthPlot
from aaitk.report.scene import SENSOR_COLOURS, SENSOR_NAMES, Scene, colour, spelt_out
from aaitk.report.timeline_plot import (
    BOUNDARY,
    HIDDEN,
    PLATEAU,
    draw_timeline,
    landmark_style,
    relative_height,
    shortened,
)

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
# In inches: the whole, the plots without their names, the mouth, and one signal.
WIDTH, PLOTS_WIDTH, MOUTH_HEIGHT, SIGNAL_HEIGHT = 7, 5.6, 3.1, 0.6
LANDMARK_KEY = {"|": "onset, offset", "D": "peak speed", "o": "target, release", ".": "extremum"}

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
        raise AaitkError(
            f"cannot draw {path}: end its name in .png, .pdf or .svg (or .html for a page, .mp4 for a video)"
        )
    with (
        guarded("view", [path], [samples_source(scene.audio)], overwrite=overwrite),
        styled(scene, path),
        whole_file(path) as scratch,
    ):
        draw_figure(scene).savefig(scratch, dpi=300)


@contextmanager
def styled(scene: Scene, path: Path, changes: dict | None = None) -> Iterator[None]:
    """Within it, the scene is drawn in STYLE, and in fonts that have its characters."""
    with (
        matplotlib.rc_context({**STYLE, "font.family": _font_families(scene), **(changes or {})}),
        warnings.catch_warnings(record=True) as caught,
    ):
        yield
    if path.suffix.lower() != ".svg" and any("missing from" in str(warning.message) for warning in caught):
        logging.getLogger(__name__).warning("%s: no font here has some characters; an .svg keeps them", path)


def _font_families(scene: Scene) -> list[str]:
    """The user's own, then any installed ones that have characters which those lack, such as Chinese."""

    def lacking(characters: set[str], family: str) -> set[str]:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        return {each for each in characters if not font.get_char_index(ord(each))}

    families = list(matplotlib.rcParams["font.family"])
    texts = [scene.title, scene.note, *scene.channels, scene.other.title if scene.other else ""]
    texts += [text for tier in scene.all_tiers for text in (tier.name, *(each.label for each in tier.labels))]
    wanted = reduce(lacking, families, set(filter(str.isprintable, "".join(texts))))
    manager = font_manager.fontManager
    if wanted:  # matplotlib lists the fonts once, and misses any that are installed later
        for file in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
            with suppress(OSError, RuntimeError):  # a kind that it cannot draw
                manager.addfont(file)
    plain = {font.name for font in manager.ttflist if font.style == "normal" and font.weight in (400, 500)}
    for family in sorted(plain):
        if wanted and "LastResort" not in family.replace(" ", "") and (left := lacking(wanted, family)) != wanted:
            families, wanted = [*families, family], left
    return families


def draw_figure(scene: Scene) -> Figure:
    tiers, signals, key = scene.all_tiers, scene.shown_signals, legend_entries(scene)
    # Matplotlib's own wrapping reads "$" as maths whatever the style says.
    texts = (scene.title, caption(scene))
    heading = [line for text in texts for line in textwrap.wrap(text, 125)]
    heights = [MOUTH_HEIGHT if scene.sensors else 0.6, 0.4 + SIGNAL_HEIGHT * relative_height(tiers, signals)]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.13 * len(heading)), layout="constrained")
    figure.suptitle("\n".join(heading), fontsize=7)
    halves = figure.add_gridspec(2, height_ratios=heights)
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    if scene.sensors:
        axes, beside = top.subplots(ncols=2, width_ratios=[2, 1])
        mouth = MouthPlot(axes, scene, weight=0.6, letter=6)
        mouth.draw_whole_paths()
        axes.set(xlabel="forward (mm)", ylabel="up (mm)")
        axes.spines[:].set_visible(True)
        sensors = [
            Line2D([], [], color=colour(s), label=f"{s}: {spelt_out(s)}") for s in scene.sensors if s in SENSOR_NAMES
        ]
        beside.legend(handles=sensors + key, loc="upper left", frameon=False, borderaxespad=0, labelspacing=0.3)
        drawn = replace(mouth.mouth, has_nasals=False).caption.replace("dots", "paths")
        beside.text(0, 0, textwrap.fill(drawn, 34), color=FAINT, fontsize=6)
        beside.set_axis_off()
    elif key:
        top.legend(handles=key, loc="center", ncols=4, frameon=False)
    bottom.align_ylabels(draw_timeline(bottom, scene, (scene.start, scene.end), tiers, signals, PLOTS_WIDTH))
    return figure


def caption(scene: Scene) -> str:
    """Where the data come from, and what was done to them."""
    on_palate = "" if CONSTRICTIONS.keys().isdisjoint(scene.shown_signals) else scene.palate_remark
    return " ".join([scene.note, *scene.all_remarks, on_palate]).strip()


def legend_entries(scene: Scene) -> list[Artist]:
    """For every mark in the plots."""
    entries: list[Artist] = []
    if scene.measured is not None or scene.other:
        name = _name(scene) if scene.other else scene.kind.replace("unknown", "given")
        entries.append(Line2D([], [], color=SENSOR_COLOURS["UL"], linewidth=1.2, label=f"{name} (in colour)"))
    if scene.measured is not None:
        entries.append(Line2D([], [], color=INK, linewidth=0.5, label="measured"))
    if scene.other:
        entries.append(Line2D([], [], color=OTHER_COLOUR, linewidth=0.9, linestyle="--", label=_name(scene.other)))
        if (match := scene.match) and not match.doubt:
            entries.append(Line2D([], [], linestyle="", label=f"timing matched by {match.by}"))
    if scene.deviation is not None:
        entries.append(Patch(color=SENSOR_COLOURS["UL"], alpha=0.2, linewidth=0, label="±1 standard deviation"))
    if any(gesture.signal in scene.shown_signals for gesture in scene.gestures):
        entries += [Line2D([], [], label=name, **landmark_style(marker)) for marker, name in LANDMARK_KEY.items()]
        entries.append(Patch(color=PLATEAU, linewidth=0, label="plateau"))
    if scene.phones:
        entries.append(Line2D([], [], color=BOUNDARY, marker="|", linestyle="", label="boundary between phones"))
    if scene.all_tiers:
        entries.append(Patch(color=HIDDEN, linewidth=0, label="label with no room"))
    return entries


def _name(scene: Scene) -> str:
    return f" {shortened(scene.title, 28)}"  # a legend leaves out what begins with "_"
