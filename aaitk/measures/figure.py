"""A picture of each label's gestures."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.columns import Columns, length

MOST_PANELS, MOST_CURVES = 36, 200


def draw_tokens(path: Path, tokens: Columns, long: Columns, zscored: bool) -> None:
    """A panel for each of the commonest labels with a gesture: its tokens, and each talker's mean."""
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    from aaitk.io.picture import picture

    is_first = (np.diff(tokens["token"], prepend=0) != 0) | np.append(True, tokens["file"][1:] != tokens["file"][:-1])
    panels = _panels(tokens, is_first.cumsum() - 1, {name.casefold(): name for name in long})
    talkers, points = tokens["talker"][is_first], length(long) // is_first.sum()
    colours = {talker: f"C{number % 10}" for number, talker in enumerate(np.unique(talkers))}
    shares, columns = np.linspace(0, 1, points), math.ceil(math.sqrt(len(panels)))
    height = math.ceil(len(panels) / columns)
    with picture(path, 1.5 + 2.4 * columns, 0.6 + 1.9 * height) as figure:
        for number, ((label, signal), rows) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(height, columns, number)
            curves = long[signal].reshape(-1, points)[rows]
            is_whole = np.isfinite(curves).all(axis=1)
            curves, whose = curves[is_whole], talkers[rows][is_whole]
            shown = slice(None, None, max(1, math.ceil(len(curves) / MOST_CURVES)))
            lines = [np.column_stack([shares, curve]) for curve in curves[shown]]
            axes.add_collection(LineCollection(lines, colors=[colours[each] for each in whose[shown]], alpha=0.2, lw=1))
            for talker in np.unique(whose):
                axes.plot(shares, curves[whose == talker].mean(axis=0), color=colours[talker], lw=2.5)
            axes.set(title=f"{label} (n = {len(curves)})", ylabel=f"{signal} ({'z' if zscored else 'mm'})", xlim=(0, 1))
        figure.supxlabel("proportion of the token")
        if 1 < len(colours) <= 10:
            keys = [Line2D([], [], color=colour, lw=2.5) for colour in colours.values()]
            figure.legend(keys, list(colours), loc="outside right upper", frameon=False)


def _panels(tokens: Columns, places: np.ndarray, spelling: dict[str, str]) -> dict[tuple[str, str], list[int]]:
    """(label, signal) -> the `places` of its tokens in the long table"""
    rows = defaultdict(list)
    for place, label, gesture in zip(places.tolist(), tokens["label"], tokens["gesture"], strict=True):
        if signal := spelling.get(gesture.partition(":")[0].casefold()):
            rows[label, signal].append(place)
    if not rows:
        raise AaitkError("no label has a gesture, so there is no signal to draw; give a gesture like 'a=TB_y:min'")
    commonest = sorted(rows, key=lambda key: -len(rows[key]))[:MOST_PANELS]
    return {key: rows[key] for key in sorted(commonest, key=lambda key: key[::-1])}
