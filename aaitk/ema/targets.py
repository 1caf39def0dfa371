"""Training targets: EMA with its gaps handled, on the toolkit's clock, smoothed, with tract variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_count, frame_times
from aaitk.dsp.filters import lowpass, sample_at
from aaitk.ema.palate import Palate, with_constrictions
from aaitk.ema.signals import CONSTRICTIONS, INPUTS, bridged, sensors_of, tract_variables
from aaitk.io.interval import Interval
from aaitk.trajectories import Trajectories


def choose_channels(settings: TargetSettings, present: Collection[str], has_origin: bool) -> tuple[str, ...]:
    """The wanted channels that are `present`, then the tract variables that they give."""
    wanted = [f"{sensor.upper()}_{axis}" for sensor in settings.sensors for axis in "xy"]
    wanted += [f"{sensor.upper()}_z" for sensor in settings.lateral]
    spelling = {name.upper(): name for name in present}
    channels = list(dict.fromkeys(spelling[name.upper()] for name in wanted if name.upper() in spelling))
    if not channels and settings.sensors == TargetSettings().sensors:  # points with other names, as from ultrasound
        channels = sorted(name for name in present if name.endswith(("_x", "_y")))
    if settings.tract_variables:
        channels += tract_variables(dict.fromkeys(channels, np.ones(1)), has_origin)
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
    inputs = {source for name in channels for source in (name, *INPUTS.get(name, ()))}
    if not (len(times) and (names := tuple(name for name in track.channels if name in inputs))):
        return np.full((len(times), len(channels)), np.nan, np.float32)
    signals, samples = [track[name].astype(float) for name in names], np.rint(times * track.rate).astype(int)
    whole = np.nan_to_num(np.column_stack([bridged(each) for each in signals]))
    kept = [bridged(each, settings.max_gap_s * track.rate).take(samples, mode="clip") for each in signals]
    smooth = lowpass(sample_at(whole, track.rate, times), settings.cutoff_hz)
    framed = Trajectories(np.where(np.isfinite(kept).T, smooth, np.nan), names, FRAME_RATE)
    framed = with_constrictions(framed, palate) if palate else framed
    columns = dict(zip(framed.channels, framed.values.T, strict=True))
    columns |= tract_variables(columns, origin_at_incisors)
    return np.column_stack([columns.get(name, times * np.nan) for name in channels]).astype(np.float32)


def fit_to_frames(targets: np.ndarray, frames: int) -> np.ndarray:
    """Cut (frames, channels) targets to the audio's length, or extend them with NaN. Nothing is stretched."""
    fitted = np.full((frames, targets.shape[1]), np.nan, dtype=np.float32)
    fitted[: len(targets)] = targets[:frames]
    return fitted
