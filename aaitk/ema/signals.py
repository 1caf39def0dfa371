"""What is measured: the channels after a low-pass, lip aperture and protrusion, and each sensor's speed."""

import numpy as np

from aaitk.ema.tract_variables import TRACT_VARIABLES
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.trajectories import SPEED_SUFFIX, Trajectories, unit_of

ORDER = 4
VALUES_PER_BLOCK = 1 << 20  # that are filtered at once


def signals_of(track: Trajectories, cutoff_hz: float) -> dict[str, np.ndarray]:
    """Name -> (samples,) float32 in mm, or mm/s for a `_speed`, at the track's own rate. Gaps stay NaN."""
    signals: dict[str, np.ndarray] = {}
    step = max(1, VALUES_PER_BLOCK // len(track.values))
    for block in (slice(first, first + step) for first in range(0, len(track.channels), step)):
        smooth = lowpass(track.values.T[block], track.rate, cutoff_hz)
        signals |= dict(zip(track.channels[block], smooth, strict=True))
    signals |= {name: track[name] for name in track.channels if name.endswith(REBUILT_SUFFIX)}  # marks stay 0 or 1
    for name, variable in TRACT_VARIABLES.items():
        if name not in signals and unit_of(name) == "mm" and set(variable.inputs) <= signals.keys():
            signals[name] = variable.formula(*(signals[source] for source in variable.inputs))
    for sensor in (name[:-2] for name in track.channels if name.endswith("_x") and f"{name[:-1]}y" in signals):
        # Predictions have no z, and measurements must be comparable with them.
        signals[sensor + SPEED_SUFFIX] = np.hypot(*(velocity(signals[f"{sensor}_{axis}"], track.rate) for axis in "xy"))
    return signals


def velocity(signal: np.ndarray, rate: float) -> np.ndarray:
    return np.gradient(signal) * rate if len(signal) > 1 else np.full_like(signal, np.nan)


def lowpass(signals: np.ndarray, rate: float, cutoff_hz: float, order: int = ORDER) -> np.ndarray:
    """(..., samples) through a Butterworth filter, run both ways so that nothing is delayed. 0 Hz means no filter."""
    known, values = np.isfinite(signals), signals.astype(np.float64, order="C")
    if 0 < cutoff_hz < rate / 2:
        for signal, own in zip(np.atleast_2d(values), np.atleast_2d(known), strict=True):
            if own.any() and not own.all():  # bridged only for the filter's sake
                signal[~own] = np.interp(np.flatnonzero(~own), np.flatnonzero(own), signal[own])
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
