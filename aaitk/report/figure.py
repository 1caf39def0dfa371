"""A scene in matplotlib: a still picture as wide as a two-column paper, whose plots and key the video has too."""

import textwrap
import warnings
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.signals import CONSTRICTIONS
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import whole_file
from aaitk.io.interval import LabelTier
from aaitk.io.overwrite import guarded, samples_source
from aaitk.io.picture import STYLE as PLOT_STYLE
from aaitk.report.midsagittal import OTHER_COLOUR
from aaitk.report.mouth_plot import FAINT, INK, MouthPlot
from aaitk.report.scene import REBUILT_COLOUR, SENSOR_NAMES, Scene, colour, spelt_out, unit

# In inches: the whole, the plots without their names, the mouth, and one signal.
WIDTH, PLOTS_WIDTH, MOUTH_HEIGHT, SIGNAL_HEIGHT = 7, 5.6, 3.1, 0.6
SOUND_HEIGHT, TIER_HEIGHT = 1.7, 0.42  # beside a signal's 1
HIDDEN, BOUNDARY, PLATEAU = "#d8dde2", "#d0d5db", "#faeabc"  # the first fills an interval whose label has no room
MOST_BOUNDARIES = 300  # more would hide the curves
WINDOW, LEAST_SHIFT = 112, 64  # samples of the spectrogram: 7 and 4 ms
MOST_COLUMNS, RANGE_DB = 8000, 55
# As on the page: each marker's meaning, its size, and its places among the LANDMARKS.
MARKERS = {"|": ("onset, offset", 6, [0, 6]), "D": ("peak speed", 2.4, [1, 5]), "o": ("target, release", 3, [2, 4])}
MARKERS |= {".": ("extremum", 6, [3])}
STYLE: dict = PLOT_STYLE | {"pdf.fonttype": 42, "svg.fonttype": "none"}  # publishers refuse the default, Type 3
STYLE |= {"text.usetex": False, "axes.formatter.useoffset": False}
STYLE |= dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.5)
Span = tuple[float, float]  # seconds


def write_figure(scene: Scene, path: Path, *, overwrite: bool = False) -> None:
    """The format follows the suffix of `path`."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise AaitkError(f"cannot draw {path}; end its name in .png, .pdf or .svg, or else .html or .mp4")
    with drawing(scene, path, 7, overwrite) as scratch:
        draw_figure(scene).savefig(scratch, dpi=300)


@contextmanager
def drawing(scene: Scene, path: Path, letter: float, overwrite: bool) -> Iterator[Path]:
    """Gives the file to write. Within it, all is drawn in STYLE, and in fonts that have the scene's characters."""
    with (
        guarded("view", [path], [samples_source(scene.audio)], overwrite=overwrite),
        matplotlib.rc_context(STYLE | {"font.family": _font_families(scene), "font.size": letter}),
        warnings.catch_warnings(record=True) as caught,
        whole_file(path) as scratch,
    ):
        yield scratch
    if path.suffix.lower() != ".svg" and any("missing from" in str(warning.message) for warning in caught):
        logger.warning("%s: no font here has some characters; an .svg keeps them", path)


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
    heading = [line for text in (scene.title, caption(scene)) for line in textwrap.wrap(text, 125)]
    heights = [MOUTH_HEIGHT if scene.sensors else 0.6, 0.4 + SIGNAL_HEIGHT * sum(_heights(tiers, signals))]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.13 * len(heading)), layout="constrained")
    figure.suptitle("\n".join(heading), fontsize=7)
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    if scene.sensors:
        axes, beside = top.subplots(ncols=2, width_ratios=[2, 1])
        mouth = MouthPlot(axes, scene, weight=0.6, letter=6)
        mouth.marks += mouth.whole_paths()
        axes.set(xlabel="forward (mm)", ylabel="up (mm)")
        axes.spines[:].set_visible(True)
        sensors = [entry(f"{s}: {spelt_out(s)}", colour(s)) for s in scene.sensors if s in SENSOR_NAMES]
        beside.legend(handles=sensors + key, loc="upper left", frameon=False, borderaxespad=0, labelspacing=0.3)
        beside.text(0, 0, textwrap.fill(mouth.mouth.caption(scene, is_moving=False), 34), color=FAINT, fontsize=6)
        beside.set_axis_off()
    elif key:
        top.legend(handles=key, loc="center", ncols=4, frameon=False)
    bottom.align_ylabels(draw_timeline(bottom, scene, (scene.start, scene.end), tiers, signals, PLOTS_WIDTH))
    return figure


def caption(scene: Scene) -> str:
    """Where the data come from, and what was done to them."""
    on_palate = "" if CONSTRICTIONS.keys().isdisjoint(scene.shown_signals) else scene.palate_remark
    return " ".join([scene.note, *scene.all_remarks, on_palate]).strip()


def entry(label: str, color: str, **style: Any) -> Artist:
    """Of a legend, which would leave out a label that begins with `_`."""
    return Line2D([], [], color=color, label=f" {shortened(label, 40)}", **style)


def legend_entries(scene: Scene) -> list[Artist]:
    """For every mark in the plots."""
    entries, blue = list[Artist](), colour("UL")
    if scene.measured is not None or scene.other:
        name = shortened(scene.title, 28) if scene.other else scene.kind.replace("unknown", "given")
        entries.append(entry(f"{name} (in colour)", blue, lw=1.2))
    if scene.measured is not None:
        entries.append(entry("measured", INK, lw=0.5))
    if scene.other:
        entries.append(entry(scene.other.title, OTHER_COLOUR, lw=0.9, ls="--"))
    if scene.match and not scene.match.doubt:
        entries.append(entry(f"timing matched by {scene.match.by}", INK, ls=""))
    if scene.deviation is not None:
        entries.append(entry("±1 standard deviation", blue, alpha=0.2, lw=6))
    if any(gesture.signal in scene.shown_signals for gesture in scene.gestures):
        entries += [entry(name, INK, **_marker_style(marker)) for marker, (name, *_) in MARKERS.items()]
        entries.append(entry("plateau", PLATEAU, lw=6))
    if scene.phones:
        entries.append(entry("boundary between phones", BOUNDARY, marker="|", ls=""))
    return entries + [entry("label with no room", HIDDEN, lw=6)] * bool(scene.all_tiers)


def draw_timeline(
    figure: FigureBase, scene: Scene, span: Span, tiers: Sequence[LabelTier], signals: Sequence[str], inches: float
) -> list[Axes]:
    """From top to bottom. `inches` is about how wide the plots will be."""
    ratios = _heights(tiers, signals)
    rows = list(figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios)[:, 0])
    audio = scene.audio[slice(*(round((time - scene.start) * SAMPLE_RATE) for time in span))]
    extent = (span[0], span[0] + len(audio) / SAMPLE_RATE, 0, 8)
    rows[0].imshow(spectrogram(audio), cmap="gray", vmin=0, vmax=255, aspect="auto", extent=extent)
    rows[0].set(yticks=[0, 2, 4, 6, 8], xlim=span)
    _name(rows[0], "frequency", "(kHz)")
    for axes, tier in zip(rows[1:], tiers, strict=False):
        _draw_tier(axes, tier, span, 72 * inches)
    for axes, signal in zip(rows[1 + len(tiers) :], signals, strict=True):
        _draw_signal(axes, scene, signal, span)
    for axes in rows[:-1]:
        axes.xaxis.set_visible(False)
    rows[-1].set_xlabel("time (s)")
    return rows


def _heights(tiers: Sequence[LabelTier], signals: Sequence[str]) -> list[float]:
    return [SOUND_HEIGHT, *[TIER_HEIGHT] * len(tiers), *[1] * len(signals)]


def shortened(text: str, letters: int) -> str:
    """On one line."""
    text = " ".join(text.split())
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def _name(axes: Axes, *lines: str) -> None:
    text = "\n".join(line for each in lines for line in textwrap.wrap(each, 19, max_lines=2, placeholder="…"))
    axes.set_ylabel(text, rotation=0, ha="right", va="center")


def spectrogram(audio: np.ndarray) -> np.ndarray:
    """(129, columns) uint8 grey levels, dark where loud, from 8 kHz down to 0. The columns span the 16 kHz audio."""
    emphasised, shift = audio[1:] - 0.97 * audio[:-1], max(LEAST_SHIFT, len(audio) // MOST_COLUMNS)
    frames = sliding_window_view(np.pad(emphasised, WINDOW // 2), WINDOW)[shift // 2 :: shift]
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(WINDOW), 256)) + 1e-9)
    loud_db = max(np.percentile(level_db, 99.9), -100)  # digital silence stays white
    return (255 * np.clip((loud_db - level_db) / RANGE_DB, 0, 1)).astype(np.uint8).T[::-1]


def _draw_tier(axes: Axes, tier: LabelTier, span: Span, points_wide: float) -> None:
    """A label that is too wide is turned upright or cut short. If there is no room at all, its interval is grey."""
    size, per_second = 0.85 * matplotlib.rcParams["font.size"], points_wide / (span[1] - span[0])
    labels = [label for label in tier.labels if label.end >= span[0] and label.start <= span[1]]
    starts, ends = (np.clip([label[side] for label in labels], *span) for side in (0, 1))
    middles, rooms = (starts + ends) / 2, ends - starts
    if tier.are_points:
        spaces = np.diff([-np.inf, *middles, np.inf])
        rooms = np.minimum(spaces[:-1], spaces[1:]).clip(max=span[1] - span[0])
    hidden = []
    for start, end, middle, room, label in zip(starts, ends, middles, rooms * per_second, labels, strict=True):
        if not (text := " ".join(label.label.split())):
            continue
        is_upright = 1 < len(text) <= 4 and 0.9 * size <= room < _width(text, size)
        if text := text if is_upright else _cut_to(text, size, room):
            axes.text(middle, 0.55, text, ha="center", va="center", fontsize=size, rotation=90 * is_upright)
        else:
            hidden.append((start, end - start))
    axes.broken_barh(hidden, (0, 1), color=HIDDEN, linewidth=0.5 * tier.are_points)
    if len(labels) <= MOST_BOUNDARIES:
        axes.vlines(np.union1d(starts, ends), 0, 0.25 if tier.are_points else 1, color=FAINT, linewidth=0.4)
    axes.set(ylim=(0, 1), yticks=[])
    _name(axes, shortened(tier.name, 19))


def _width(text: str, size: float) -> float:
    return float(text_to_path.get_text_width_height_descent(text, font_manager.FontProperties(size=size), False)[0])


def _cut_to(text: str, size: float, room: float) -> str:
    """All of it, its start with an ellipsis, or nothing. Sizes are in points."""
    if room > size / 3 and _width(text, size) <= room:
        return text
    kept = bisect(range(1, min(len(text), int(3 * room / size))), room, key=lambda n: _width(f"{text[:n]}…", size))
    return f"{text[:kept]}…" * bool(kept)


def _draw_signal(axes: Axes, scene: Scene, signal: str, span: Span) -> None:
    own, spread, measured = (scene.column(signal, each) for each in (scene.predicted, scene.deviation, scene.measured))
    curves = np.array([own, own - spread, own + spread, measured, scene.overlay(signal)])
    # The scale is the whole scene's, so that it stays the same in a video. It does not blow up a flat signal.
    low, high = (np.nanmin(curves), np.nanmax(curves)) if np.isfinite(curves).any() else (0, 0)
    low, high = (low, high) + np.array([-1, 1]) * max(0.1 * (high - low), 1.0 if unit(signal) else 0.01)
    first, stop = np.searchsorted(scene.times, span)
    shown, weight = slice(max(first - 1, 0), stop + 1), matplotlib.rcParams["font.size"] / 7
    times, (own, below, above, measured, other) = scene.times[shown], curves[:, shown]
    boundaries = {time for phone in scene.phones or [] for time in phone[:2] if span[0] < time < span[1]}
    if len(boundaries) <= MOST_BOUNDARIES:
        axes.vlines(sorted(boundaries), low, high, color=BOUNDARY, linewidth=0.4 * weight, zorder=0)
    if rebuilt := [(start, end - start) for start, end in scene.rebuilt_stretches(signal)]:
        axes.broken_barh(rebuilt, (low, high - low), color=REBUILT_COLOUR, alpha=0.35, linewidth=0)
    if np.isfinite(below).any():
        axes.fill_between(times, below, above, color=colour(signal), alpha=0.2, lw=0)
    axes.plot(times, own, color=colour(signal), linewidth=1.2 * weight)
    axes.plot(times, measured, color=INK, linewidth=0.5 * weight)
    axes.plot(times, other, color=OTHER_COLOUR, linewidth=0.9 * weight, linestyle="--")

    marks = np.array([each.times for each in scene.gestures if each.signal == signal]).reshape(-1, 7)
    if 0 < len(marks := marks[(marks[:, -1] >= span[0]) & (marks[:, 0] <= span[1])]) <= MOST_BOUNDARIES / 5:
        plateaus = [(target, release - target) for target, release in marks[:, [2, 4]]]
        axes.broken_barh(plateaus, (low, high - low), color=PLATEAU, linewidth=0, zorder=0)
        for marker, (*_, places) in MARKERS.items():
            axes.plot(at := marks[:, places].ravel(), np.interp(at, times, own), **_marker_style(marker))
    axes.set_ylim(low, high)
    axes.locator_params("y", nbins=3)
    in_units = f"({unit(signal)})" if unit(signal) else ""
    _name(axes, *([] if spelt_out(signal) == signal else [spelt_out(signal)]), f"{signal} {in_units}")


def _marker_style(marker: str) -> dict:
    weight, fill = matplotlib.rcParams["font.size"] / 7, INK if marker == "." else "white"
    return {"ls": "", "marker": marker, "ms": MARKERS[marker][1] * weight, "mew": 0.5 * weight, "mec": INK, "mfc": fill}
