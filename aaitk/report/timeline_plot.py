"""A stretch of a scene along time in matplotlib, for the figure and the video: sound, labels, signals and gestures."""

import textwrap
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.io.interval import LabelTier
from aaitk.report.midsagittal import OTHER_COLOUR
from aaitk.report.mouth_plot import FAINT, INK
from aaitk.report.scene import REBUILT_COLOUR, Scene, colour, spelt_out, unit

SOUND_HEIGHT, TIER_HEIGHT = 1.7, 0.42  # beside a signal's 1
HIDDEN = "#d8dde2"  # fills an interval whose label has no room
BOUNDARY, PLATEAU = "#d0d5db", "#faeabc"
MOST_BOUNDARIES = 300  # more would hide the curves
TIER_LETTER = 0.85  # of the usual size
WINDOW, LEAST_SHIFT = 112, 64  # samples of the spectrogram: 7 and 4 ms
MOST_COLUMNS, RANGE_DB = 8000, 55
# In the order of LANDMARKS, and as on the page.
LANDMARK_MARKERS = ("|", "D", "o", ".", "o", "D", "|")


def relative_height(tiers: Sequence[LabelTier], signals: Sequence[str]) -> float:
    return SOUND_HEIGHT + TIER_HEIGHT * len(tiers) + len(signals)


def draw_timeline(
    figure: FigureBase,
    scene: Scene,
    span: tuple[float, float],
    tiers: Sequence[LabelTier],
    signals: Sequence[str],
    inches: float,
    **grid: float,
) -> list[Axes]:
    """From top to bottom. `inches` is about how wide the plots will be, and `grid` goes to their GridSpec."""
    ratios = [SOUND_HEIGHT, *[TIER_HEIGHT] * len(tiers), *[1] * len(signals)]
    rows = list(figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios, gridspec_kw=grid)[:, 0])
    rows[0].set_xlim(span)
    _draw_sound(rows[0], scene, span)
    for axes, tier in zip(rows[1:], tiers, strict=False):
        _draw_tier(axes, tier, span, 72 * inches)
    for axes, signal in zip(rows[1 + len(tiers) :], signals, strict=True):
        _draw_signal(axes, scene, signal, span)
    for axes in rows[:-1]:
        axes.tick_params(bottom=False)
    rows[-1].set_xlabel("time (s)")
    return rows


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


def _draw_sound(axes: Axes, scene: Scene, span: tuple[float, float]) -> None:
    first, stop = (round((time - scene.start) * SAMPLE_RATE) for time in span)
    audio = scene.audio[first:stop]
    extent = (span[0], span[0] + len(audio) / SAMPLE_RATE, 0, 8)
    axes.imshow(spectrogram(audio), cmap="gray", vmin=0, vmax=255, aspect="auto", extent=extent)
    axes.set(yticks=[0, 2, 4, 6, 8], xlim=span)
    _name(axes, "frequency", "(kHz)")


def _draw_tier(axes: Axes, tier: LabelTier, span: tuple[float, float], points_wide: float) -> None:
    """A label that is too wide is turned upright or cut short. If there is no room at all, its interval is grey."""
    size, per_second = TIER_LETTER * matplotlib.rcParams["font.size"], points_wide / (span[1] - span[0])
    labels = [label for label in tier.labels if label.end >= span[0] and label.start <= span[1]]
    starts, ends = (np.clip([label[side] for label in labels], *span) for side in (0, 1))
    middles, rooms = (starts + ends) / 2, ends - starts
    if tier.are_points:
        spaces = np.diff([2 * span[0] - np.inf, *middles, np.inf])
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
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0])


def _cut_to(text: str, size: float, room: float) -> str:
    """All of it, its start with an ellipsis, or nothing. Sizes are in points."""
    if room < size / 3:
        return ""
    if (width := _width(text, size)) <= room:
        return text
    kept = int(len(text) * (room - size) / width)
    while kept > 0 and _width(f"{text[:kept]}…", size) > room:
        kept -= 1 + kept // 10
    return f"{text[:kept]}…" if kept > 0 else ""


def _draw_signal(axes: Axes, scene: Scene, signal: str, span: tuple[float, float]) -> None:
    first, stop = np.searchsorted(scene.times, span)
    shown = slice(max(first - 1, 0), stop + 1)
    values, deviation, measured = (
        scene.column(signal, each)[shown] for each in (scene.predicted, scene.deviation, scene.measured)
    )
    times, weight = scene.times[shown], matplotlib.rcParams["font.size"] / 7
    low, high = scene.value_range(signal)
    boundaries = {time for phone in scene.phones or [] for time in phone[:2] if span[0] < time < span[1]}
    if len(boundaries) <= MOST_BOUNDARIES:
        axes.vlines(sorted(boundaries), low, high, color=BOUNDARY, linewidth=0.4 * weight, zorder=0)
    if rebuilt := [(start, end - start) for start, end in scene.rebuilt_stretches(signal)]:
        axes.broken_barh(rebuilt, (low, high - low), color=REBUILT_COLOUR, alpha=0.35, linewidth=0)
    if np.isfinite(deviation).any():
        axes.fill_between(times, values - deviation, values + deviation, color=colour(signal), alpha=0.2, lw=0)
    axes.plot(times, values, color=colour(signal), linewidth=1.2 * weight)
    axes.plot(times, measured, color=INK, linewidth=0.5 * weight)
    if scene.other:
        axes.plot(times, scene.overlay(signal)[shown], color=OTHER_COLOUR, linewidth=0.9 * weight, linestyle="--")

    marks = np.array([each.times for each in scene.gestures if each.signal == signal]).reshape(-1, 7)
    if 0 < len(marks := marks[(marks[:, -1] >= span[0]) & (marks[:, 0] <= span[1])]) <= MOST_BOUNDARIES / 5:
        plateaus = [(target, release - target) for target, release in marks[:, [2, 4]]]
        axes.broken_barh(plateaus, (low, high - low), color=PLATEAU, linewidth=0, zorder=0)
        for marker, at in zip(LANDMARK_MARKERS, marks.T, strict=True):
            axes.plot(at, np.interp(at, times, values), **landmark_style(marker))
    axes.set_ylim(low, high)
    axes.yaxis.set_major_locator(MaxNLocator(3))
    in_units = f"({unit(signal)})" if unit(signal) else ""
    _name(axes, *([] if spelt_out(signal) == signal else [spelt_out(signal)]), f"{signal} {in_units}")


def landmark_style(marker: str) -> dict:
    weight = matplotlib.rcParams["font.size"] / 7
    size, fill = {"|": 6, "D": 2.4, ".": 6}.get(marker, 3), INK if marker == "." else "white"
    return {"linestyle": "", "marker": marker, "ms": size * weight, "mew": 0.5 * weight, "mec": INK, "mfc": fill}
