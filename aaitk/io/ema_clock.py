"""From a file's time column to samples at a steady rate."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.trajectories import Trajectories

MAX_JITTER = 0.4  # samples
MAX_SAMPLES_PER_ROW = 20
MAX_START_S = 600
SNAP = 0.1  # samples; a start this near the grid needs no interpolation


def regular_grid(path: Path, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """(rows, channels) values with a NaN row for each skipped frame, the first row's time, and the rate in Hz."""
    if len(times) < 2:
        raise AaitkError(f"{path} has a single row, which gives no rate; export it again")
    times = times.astype(np.float64)
    if not (np.abs(times) < 1e12).all():
        raise AaitkError(f"{path}: a time is missing or absurd; give every row its time in seconds")
    steps = np.diff(times)
    if steps.min() < 1e-9:
        raise AaitkError(
            f"{path}: time does not advance after {times[steps.argmin()]:g}; "
            "sort the rows, remove repeated ones, and write times with enough decimals"
        )
    typical = np.quantile(steps, 0.5, method="lower")
    period = steps[steps < 1.6 * typical].mean()  # the mean undoes the rounding of the times
    places = np.concatenate([[0], np.maximum(1, np.rint(steps / period)).cumsum()])
    if places[-1] > MAX_SAMPLES_PER_ROW * len(times):
        raise AaitkError(f"{path}: time leaps ahead after {times[steps.argmax()]:g}; keep one sweep in each file")
    period = (times[-1] - times[0]) / places[-1]
    if np.abs(times - times[0] - places * period).max() > MAX_JITTER * period:
        raise AaitkError(
            f"{path}: the times are not evenly spaced; resample it, or drop the time column and give --rate"
        )
    grid = np.full((int(places[-1]) + 1, values.shape[1]), np.nan, values.dtype)
    grid[places.astype(int)] = values
    rate = float(1 / period)
    whole = round(rate)
    return grid, float(times[0]), float(whole) if abs(whole - rate) * len(grid) < 0.01 * rate else rate


def start_at_zero(path: Path, track: Trajectories) -> Trajectories:
    """Move a track onto the grid that begins at time 0."""
    shift = track.start * track.rate
    if track.start > MAX_START_S or shift < 1 - len(track.values):
        raise AaitkError(f"{path} starts at {track.start:g} s; its times must count from the start of the audio")
    values, first = track.values, round(shift)
    if abs(shift - first) > SNAP:
        first = int(np.ceil(shift))
        values = values[:-1] + np.float32(first - shift) * np.diff(values, axis=0)
    values = np.pad(values[max(0, -first) :], ((max(0, first), 0), (0, 0)), constant_values=np.nan)
    return replace(track, values=values, start=0.0)
