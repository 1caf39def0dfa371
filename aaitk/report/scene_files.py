"""A scene from an audio file, and trajectories that a CSV file or a model gives."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from aaitk.audio.reading import Reader, duration
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.tract_variables import DERIVED, TRACT_VARIABLES
from aaitk.errors import AaitkError
from aaitk.io.delimited import plain_name
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.io.trajectory_files import TIME_COLUMN, read_csv
from aaitk.report.scene import MAX_SECONDS, SENSOR_COLOURS, Scene
from aaitk.trajectories import DEVIATION_SUFFIX, Trajectories

MAX_CHANNELS = 80
MAX_OVERHANG_S = 1.0  # recorders stop their audio and their sensors a few tenths of a second apart

_CHANNELS = [f"{sensor}_{axis}" for sensor in SENSOR_COLOURS for axis in "xyz"] + list(DERIVED)
SPELLINGS = {plain_name(name): name for channel in _CHANNELS for name in (channel, channel + DEVIATION_SUFFIX)}


def read_scene(
    audio: Path,
    trajectories: Path | Callable[[], Trajectories],
    measured: Path | None = None,
    channel: int | None = None,
    start: float = 0.0,
    end: float = math.inf,
) -> Scene:
    """The stretch from `start` to `end` seconds, with measurements interpolated at the trajectories' times.

    `trajectories` is a CSV file, or a function that inverts the audio. It is called once the rest is known to be fit.
    """
    audio_seconds = duration(audio)
    if start >= audio_seconds:
        raise AaitkError(f"{audio} ends at {audio_seconds:g} s; choose an earlier --start")
    end = min(end, audio_seconds)
    if end - start > MAX_SECONDS:
        raise AaitkError(f"{audio}: a view shows at most {MAX_SECONDS} s; choose a part with --start and --end")

    if measured is not None:
        own_times, own = read_columns(measured, audio_seconds)
        _blank_rebuilt(own)
    if isinstance(trajectories, Path):
        origin, (times, columns) = str(trajectories), read_columns(trajectories, audio_seconds)
    else:
        origin, inverted = "the model", trajectories()
        times, columns = inverted.times, {name: inverted[name] for name in inverted.channels}
    shown = (start <= times) & (times <= end)
    channels = [name for name in columns if not name.endswith(DEVIATION_SUFFIX)]
    if not 0 < len(channels) <= MAX_CHANNELS:
        raise AaitkError(f"{origin} has {len(channels)} channels; keep between 1 and {MAX_CHANNELS}")

    def table(source: dict[str, np.ndarray], suffix: str = "") -> np.ndarray | None:
        if not any(name + suffix in source for name in channels):
            return None
        gap = np.full(len(times), np.nan)
        return np.column_stack([source.get(name + suffix, gap)[shown] for name in channels])

    measurements = None
    if measured is not None:
        measurements = table({name: np.interp(times, own_times, v, np.nan, np.nan) for name, v in own.items()})
        if measurements is None:
            raise AaitkError(f"{measured} has none of the channels of {origin}; name them like {channels[0]}")

    reader = Reader(audio, channel, quiet=not isinstance(trajectories, Path))  # inverting it has said all
    return Scene(
        title=audio.name.encode(errors="replace").decode(),
        audio=read_excerpt(reader, round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)),
        times=times[shown],
        channels=channels,
        predicted=np.column_stack([columns[name][shown] for name in channels]),
        measured=measurements,
        deviation=table(columns, DEVIATION_SUFFIX),
        start=start,
    )


def read_columns(path: Path, audio_seconds: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    times, values, names = read_csv(path)
    if not np.isfinite(times).all():
        raise AaitkError(f"{path}: data row {np.isfinite(times).argmin() + 1} has no time; fill it in or remove it")
    if (np.diff(times) <= 0).any():
        raise AaitkError(f"{path}: {TIME_COLUMN} must rise from each row to the next; keep one recording in a file")
    if abs(times[-1] - audio_seconds) > MAX_OVERHANG_S:
        logging.getLogger(__name__).warning(
            "%s ends at %.1f s and the audio at %.1f s; do they belong together?", path, times[-1], audio_seconds
        )
    columns = {SPELLINGS.get(plain_name(name), name): column for name, column in zip(names, values.T, strict=True)}
    if len(columns) < len(names):
        raise AaitkError(f"{path} has two columns of the same name; rename or remove one")
    return times, columns


def _blank_rebuilt(columns: dict[str, np.ndarray]) -> None:
    """Where `aaitk clean` estimated a sensor, neither it nor a signal that is made from it was measured."""
    for marks in [name for name in columns if name.endswith(REBUILT_SUFFIX)]:
        sensor, rebuilt = marks.removesuffix(REBUILT_SUFFIX), columns.pop(marks) > 0
        for name, values in columns.items():
            sources = TRACT_VARIABLES[name].inputs if name in TRACT_VARIABLES else (name,)
            if any(source.startswith(sensor) for source in sources):
                values[rebuilt] = np.nan


def read_excerpt(reader: Reader, first: int, stop: int) -> np.ndarray:
    """(stop - first,) 16 kHz samples, without holding the rest of a long recording."""
    parts, position = [], 0
    for block in reader.blocks():
        parts.append(block[max(first - position, 0) : stop - position].copy())
        position += len(block)
        if position >= stop:
            break
    return np.concatenate(parts)
