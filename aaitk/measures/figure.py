"""A picture of each label's gestures."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.lines import Line2D

from aaitk.errors import AaitkError
from aaitk.io.columns import Columns, length
from aaitk.io.picture import picture

MOST_PANELS, MOST_CURVES = 36, 200


def draw_tokens(path: Path, tokens: Columns, long: Columns, zscored: bool) -> None:
    """A panel for each of the commonest labels with a gesture: its tokens, and each talker's mean."""
    is_first = (np.diff(tokens["token"], prepend=0) != 0) | np.append(True, tokens["file"][1:] != tokens["file"][:-1])
    spelling, places = {name.casefold(): name for name in long}, defaultdict(list)  # of the tokens in the long table
    for place, label, gesture in zip(is_first.cumsum() - 1, tokens["label"], tokens["gesture"], strict=True):
        if signal := spelling.get(gesture.partition(":")[0].casefold()):
            places[signal, label].append(place)
    if not (panels := sorted(sorted(places.items(), key=lambda each: -len(each[1]))[:MOST_PANELS])):
        raise AaitkError("no label has a gesture, so there is no signal to draw; give a gesture like 'a=TB_y:min'")
    talkers, points = tokens["talker"][is_first], length(long) // is_first.sum()
    colours = {talker: f"C{number % 10}" for number, talker in enumerate(np.unique(talkers))}
    shares, columns = np.linspace(0, 1, points), math.ceil(math.sqrt(len(panels)))
    height = math.ceil(len(panels) / columns)
    with picture(path, 1.5 + 2.4 * columns, 0.6 + 1.9 * height) as figure:
        for number, ((signal, label), rows) in enumerate(panels, 1):
            axes = figure.add_subplot(height, columns, number)
            curves = long[signal].reshape(-1, points)[rows]
            is_whole = np.isfinite(curves).all(axis=1)
            curves, whose = curves[is_whole], talkers[rows][is_whole]
            for talker in np.unique(whose):
                shown = curves[whose == talker][:: math.ceil(len(curves) / MOST_CURVES)]
                axes.plot(shares, shown.T, color=colours[talker], alpha=0.2, lw=1, zorder=1)
                axes.plot(shares, curves[whose == talker].mean(axis=0), color=colours[talker], lw=2.5)
            axes.set(title=f"{label} (n = {len(curves)})", ylabel=f"{signal} ({'z' if zscored else 'mm'})", xlim=(0, 1))
        figure.supxlabel("proportion of the token")
        if 1 < len(colours) <= 10:
            keys = [Line2D([], [], color=colour, lw=2.5) for colour in colours.values()]
            figure.legend(keys, list(colours), loc="outside right upper", frameon=False)
