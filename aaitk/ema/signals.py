"""Signals that are made from sensor positions: smoothed channels, tract variables, and each sensor's speed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from aaitk.ema.anatomy import TONGUE
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.trajectories import COSINES, SPEED_SUFFIX, Trajectories

VALUES_PER_BLOCK = 1 << 20
# The channels that each is made from, before any centring; and its formula.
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


def signals_of(track: Trajectories, cutoff_hz: float) -> dict[str, np.ndarray]:
    """Name -> (samples,) float32 in mm, or mm/s for a `_speed`, at the track's own rate. Gaps stay NaN."""
    signals = {name: track.values[:, column] for column, name in enumerate(track.channels)}
    for names, block in in_blocks(signals):
        signals |= zip(names, lowpass(block, track.rate, cutoff_hz), strict=True)
    signals |= {name: track[name] for name in track.channels if name.endswith(REBUILT_SUFFIX)}  # marks stay 0 or 1
    signals |= {name: own for name, own in tract_variables(signals).items() if name not in signals}
    for sensor in (name[:-2] for name in track.channels if name.endswith("_x") and f"{name[:-1]}y" in signals):
        # Predictions have no z, and measurements must be comparable with them.
        signals[sensor + SPEED_SUFFIX] = np.hypot(*(velocity(signals[f"{sensor}_{axis}"], track.rate) for axis in "xy"))
    return signals


def in_blocks(signals: dict[str, np.ndarray]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Names and their (names, samples) values: many at once are quicker, and all of a long recording's too large."""
    names, step = list(signals), max(1, VALUES_PER_BLOCK // max(map(len, signals.values()), default=1))
    for own in (names[first : first + step] for first in range(0, len(names), step)):
        yield own, np.array([signals[name] for name in own])


def velocity(signals: np.ndarray, rate: float) -> np.ndarray:
    return np.gradient(signals, axis=-1) * rate if signals.shape[-1] > 1 else np.full_like(signals, np.nan)


def bridged(signal: np.ndarray, longest: float = np.inf) -> np.ndarray:
    """(samples,) with a straight line across each gap of up to `longest` samples."""
    if (known := np.isfinite(signal)).all() or not known.any():
        return signal
    gaps, line = np.cumsum(known), np.interp(np.arange(len(signal)), np.flatnonzero(known), signal[known])
    return np.where(known | (np.bincount(gaps, ~known)[gaps] <= longest), line, np.nan).astype(signal.dtype)


def lowpass(signals: np.ndarray, rate: float, cutoff_hz: float, order: int = 4) -> np.ndarray:
    """(..., samples) through a Butterworth filter, run both ways so that nothing is delayed. 0 Hz means no filter."""
    known, values = np.isfinite(signals), signals.astype(np.float64, order="C")
    if 0 < cutoff_hz < rate / 2:
        for signal in values.reshape(-1, values.shape[-1]):
            signal[:] = bridged(signal)  # only for the filter's sake
        values = _butterworth(values, cutoff_hz / rate, order)
    return np.where(known, values, np.nan).astype(np.float32, order="C")


def _butterworth(values: np.ndarray, cutoff: float, order: int) -> np.ndarray:
    """By its squared gain, since scipy.signal takes half a second to import. `cutoff` is in cycles a sample."""
    length = values.shape[-1]
    reach = min(round(4 / cutoff), 8 * length)
    # A straight line passes unchanged. Without it, the signal's ends are at 0 and can be mirrored through that.
    line = values[..., :1] + (values[..., -1:] - values[..., :1]) * np.linspace(0, 1, length)
    padded = np.pad(values - line, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "reflect", reflect_type="odd")
    step = 1 << max(padded.shape[-1].bit_length() - 4, 0)
    size = -(-padded.shape[-1] // step) * step  # its factors are small, so the transform is quick
    gain = 1 / (1 + (np.tan(np.pi * np.fft.rfftfreq(size)) / np.tan(np.pi * cutoff)) ** (2 * order))
    return line + np.fft.irfft(np.fft.rfft(padded, size) * gain, size)[..., reach : reach + length]
