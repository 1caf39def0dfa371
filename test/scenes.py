"""Small scenes for the tests of the viewer."""

from dataclasses import replace

import numpy as np

from aaitk.io.interval import Interval, LabelTier
from aaitk.report.scene import Scene

PLACES = {"UL": (12, 5), "LL": (10, -18), "LI": (-3, -20), "TT": (-14, -4), "TB": (-31, 3), "TD": (-45, 2)}


def moving_scene(sensors=tuple(PLACES), seconds=1.0, **fields):
    """A 1 kHz tone, while each sensor goes round a circle of 3 mm once a second."""
    times = np.arange(round(100 * seconds)) / 100
    turns = [2 * np.pi * times + phase for phase in range(len(sensors))]
    paths = [PLACES[s] + 3 * np.column_stack([np.cos(t), np.sin(t)]) for s, t in zip(sensors, turns, strict=True)]
    usual = {
        "title": "take",
        "audio": 0.1 * np.sin(2 * np.pi * 1000 * np.arange(round(16000 * seconds)) / 16000),
        "times": times,
        "channels": [f"{sensor}_{axis}" for sensor in sensors for axis in "xy"],
        "predicted": np.column_stack(paths),
    }
    return Scene(**usual | fields)


def worded(scene, words, edges):
    """With a tier of words, in which "_" is a pause."""
    labels = map(Interval, edges, edges[1:], [word.strip("_") for word in words.split()])
    return replace(scene, tiers=[LabelTier("words", list(labels))])


def mended_scene():
    """Two seconds. The tongue tip is rebuilt from 0.5 to 1 s, and the lower lip is lost after 1.5 s."""
    scene = moving_scene(seconds=2, kind="measured", signals=["TT_y", "TD_y"])
    predicted = np.column_stack([scene.predicted, (scene.times >= 0.5) & (scene.times < 1)])
    predicted[150:, [scene.channels.index(name) for name in ("LL_x", "LL_y")]] = np.nan
    return replace(scene, channels=[*scene.channels, "TT_rebuilt"], predicted=predicted)


def crossings(line):
    """How often a line of complex points crosses itself."""
    line = line[np.abs(np.diff(line, prepend=np.inf)) > 1e-6]
    start, step = line[:-1], np.diff(line)
    sides = [(step[:, None].conj() * (ends - start[:, None])).imag for ends in (start, start + step)]
    straddles = sides[0].round(6) * sides[1].round(6) < 0
    return (straddles & straddles.T).sum() // 2
