"""Training targets: EMA with its gaps handled, on the toolkit's clock, smoothed, with tract variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_count, frame_times
from aaitk.dsp.filters import lowpass, sample_at
from aaitk.ema.palate import Palate, with_constrictions
from aaitk.ema.tract_variables import CONSTRICTIONS, TRACT_VARIABLES, sensors_of
from aaitk.io.interval import Interval
from aaitk.trajectories import Trajectories, unit_of


def choose_channels(settings: TargetSettings, present: Collection[str], has_origin: bool) -> tuple[str, ...]:
    """The wanted channels that are `present`, then the tract variables that they give."""
    wanted = [f"{sensor.upper()}_{axis}" for sensor in settings.sensors for axis in "xy"]
    wanted += [f"{sensor.upper()}_z" for sensor in settings.lateral]
    spelling = {name.upper(): name for name in present}
    channels = list(dict.fromkeys(spelling[name.upper()] for name in wanted if name.upper() in spelling))
    if not channels and settings.sensors == TargetSettings().sensors:  # points with other names, as from ultrasound
        channels = sorted(name for name in present if name.endswith(("_x", "_y")))
    if settings.tract_variables:
        for name, variable in TRACT_VARIABLES.items():
            if set(variable.inputs) <= set(channels) and (unit_of(name) == "mm" or has_origin):
                channels.append(name)
    if settings.constrictions:
        channels += [name for name, inputs in CONSTRICTIONS.items() if set(inputs) <= set(channels)]
    return tuple(channels)


def without_stretches(track: Trajectories, unusable: Sequence[Interval]) -> Trajectories:
    """The track with a gap for each stretch of its own `times`, in all that comes from the sensor that it names."""
    values = track.values.copy()
    for start, end, sensor in unusable:
        columns = [sensor in sensors_of(name) for name in track.channels]
        first, last = (round((time - track.start) * track.rate) for time in (start, end))
        values[max(0, first) : max(0, last + 1), columns] = np.nan
    return replace(track, values=values)


def make_targets(
    track: Trajectories,
    channels: Sequence[str],
    settings: TargetSettings,
    origin_at_incisors: bool = False,
    palate: Palate | None = None,
) -> np.ndarray:
    """(frames, channels) float32 mm, NaN where there is nothing to learn from or to score."""
    times = frame_times(frame_count(round(len(track.values) / track.rate * SAMPLE_RATE)))
    targets = np.full((len(times), len(channels)), np.nan)
    if not len(times):
        return targets.astype(np.float32)
    inputs = [source for name in channels if name in TRACT_VARIABLES for source in TRACT_VARIABLES[name].inputs]
    inputs += [source for name in channels for source in CONSTRICTIONS.get(name, ())]
    measured = [name for name in track.channels if name in channels or name in inputs]
    values = track.values[:, [track.channels.index(name) for name in measured]].astype(np.float64)
    masked = np.zeros(values.shape, dtype=bool)
    for column in range(len(measured)):
        masked[:, column] = bridge_gaps(values[:, column], settings.max_gap_s * track.rate)
    smooth = lowpass(sample_at(values, track.rate, times), settings.cutoff_hz)
    smooth[masked[np.minimum(np.rint(times * track.rate).astype(int), len(masked) - 1)]] = np.nan

    framed = Trajectories(smooth, tuple(measured), FRAME_RATE)
    if palate and measured:
        framed = with_constrictions(framed, palate)
    by_name = dict(zip(framed.channels, framed.values.T, strict=True))
    for name, variable in TRACT_VARIABLES.items():
        if set(variable.inputs) <= set(measured) and (unit_of(name) == "mm" or origin_at_incisors):
            by_name[name] = variable.formula(*(by_name[source] for source in variable.inputs))
    for column, name in enumerate(channels):
        targets[:, column] = by_name.get(name, np.nan)
    return targets.astype(np.float32)


def bridge_gaps(signal: np.ndarray, longest: float) -> np.ndarray:
    """Fill every gap of `signal` in place, so that it can be filtered. Marks those of over `longest` samples."""
    missing = ~np.isfinite(signal)
    if missing.all():
        signal[:] = 0
        return missing
    signal[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), signal[~missing])
    gap_number = np.cumsum(~missing)
    return missing & (np.bincount(gap_number, weights=missing)[gap_number] > longest)


def fit_to_frames(targets: np.ndarray, frames: int) -> np.ndarray:
    """Cut (frames, channels) targets to the audio's length, or extend them with NaN. Nothing is stretched."""
    fitted = np.full((frames, targets.shape[1]), np.nan, dtype=np.float32)
    fitted[: len(targets)] = targets[:frames]
    return fitted
