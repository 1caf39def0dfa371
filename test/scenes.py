"""Small scenes for the tests of the viewer."""

import numpy as np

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
