"""Tract variables: functions of the sensor positions, taken before any centring."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from aaitk.ema.anatomy import TONGUE
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.trajectories import COSINES, Trajectories

# The channels that each is made from, and its formula.
TRACT_VARIABLES: dict[str, tuple[tuple[str, ...], Callable[..., np.ndarray]]] = {
    "TTCL": (("TT_x", "TT_y"), lambda x, y: np.cos(np.arctan2(y, x))),
    "TBCL": (("TB_x", "TB_y"), lambda x, y: np.cos(np.arctan2(y, x))),
    "LA": (("UL_x", "UL_y", "LL_x", "LL_y"), lambda ux, uy, lx, ly: np.hypot(ux - lx, uy - ly)),
    "LP": (("UL_x", "LL_x"), lambda upper, lower: (upper + lower) / 2),
}
DEGREE, PLACE = "CD", "CP"  # of a constriction, which needs a palate too
CONSTRICTIONS = {sensor + kind: (f"{sensor}_x", f"{sensor}_y") for kind in (DEGREE, PLACE) for sensor in TONGUE}
INPUTS = {name: inputs for name, (inputs, _) in TRACT_VARIABLES.items()} | CONSTRICTIONS
DERIVED = tuple(INPUTS)  # the channels that are no sensor's own


def tract_variables(columns: Mapping[str, np.ndarray], origin_at_incisors: bool = False) -> dict[str, np.ndarray]:
    """Those that the columns give."""
    known = {name: each for name, each in TRACT_VARIABLES.items() if origin_at_incisors or name not in COSINES}
    return {name: f(*map(columns.get, inputs)) for name, (inputs, f) in known.items() if set(inputs) <= set(columns)}


def sensors_of(signal: str) -> set[str]:
    """Those that it is made from."""
    return {source.rpartition("_")[0] for source in INPUTS.get(signal, (signal,))}


def rebuilt_marks(signal: str) -> set[str]:
    """The channels, such as `TT_rebuilt`, that would say where a signal is only an estimate."""
    return {sensor + REBUILT_SUFFIX for sensor in sensors_of(signal)}


def without_rebuilt(track: Trajectories) -> Trajectories:
    """Where `aaitk clean` estimated a sensor, neither it nor a signal that is made from it was measured."""
    values = track.values.copy()
    for column, name in enumerate(track.channels):
        for marks in rebuilt_marks(name).intersection(track.channels) - {name}:
            values[track[marks] > 0, column] = np.nan
    return replace(track, values=values)
