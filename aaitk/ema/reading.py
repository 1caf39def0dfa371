"""Reading any EMA file into the toolkit's coordinates: millimetres; x forward, y up, z to the speaker's right."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import HIGHEST_RATE, LOWEST_RATE, MILLIMETRES_PER, SENSOR_NAME, EmaLayout
from aaitk.ema.anatomy import ORIENTATIONS, centre, is_in_order, mouth_axes, rotation_to, turned
from aaitk.ema.signals import without_rebuilt
from aaitk.errors import AaitkError, option
from aaitk.io.devices import AG501_MAGIC, EST_MAGIC, read_ag500, read_ag501, read_est_track
from aaitk.io.ema_table import read_ema_table
from aaitk.io.folders import as_path
from aaitk.io.matlab import MATLAB_MAGIC
from aaitk.io.mview import read_mat_sweep
from aaitk.io.origin import record_file
from aaitk.io.ssff import SSFF_MAGIC, read_ssff_sweep
from aaitk.io.sweep import STANDARD_SENSORS, Sweep, check_size, coordinate_columns, gather
from aaitk.io.trajectory_files import regular_grid
from aaitk.trajectories import Trajectories, read_saved

AS_IN_FILE = EmaLayout()
OUR_NAMES = {"TR": "TD", "JAW": "LI"} | {name: name for name in STANDARD_SENSORS}
RATE_TOLERANCE = 0.01  # a nominal 100 Hz is really 100.08

MAX_START_S = 600
SNAP = 0.1  # samples; a start this near the grid needs no interpolation


@dataclass(frozen=True)
class Reading:
    """A file's samples as recorded, and how they were read."""

    track: Trajectories
    description: str
    axes: dict[str, str]  # forward and up, as keys of a layout, for the other files of the visit
    signals: dict[str, np.ndarray]  # a table's other columns of numbers, each (samples,)


def read_ema(path: str | os.PathLike[str], layout: EmaLayout = AS_IN_FILE) -> Trajectories:
    """Read an EMA file, as `aaitk convert` does without head correction. docs/ema-files.md lists the formats.

    Args:
        path: a file in any known format.
        layout: an `EmaLayout` with what the file does not say itself, such as which channel holds which sensor.

    Returns:
        Trajectories of (samples, channels) millimetres at the file's own rate, from time 0, with NaN in gaps.
        With no layout, a file that aaitk saved comes back as it was saved, but with gaps where a sensor was rebuilt.
    """
    path = as_path(path)
    if not isinstance(layout, EmaLayout):
        raise AaitkError(f"the layout of {path} must be an EmaLayout, such as EmaLayout(sensors={{'TT': 7}})")
    if layout == AS_IN_FILE and (saved := as_saved(path)):
        return without_rebuilt(saved)
    return to_track(path, read_sweep(path, layout.columns), layout)


def as_saved(path: Path) -> Trajectories | None:
    """None unless aaitk saved the file. Any program may have written a table that has no record."""
    is_ours = record_file(path).is_file() or path.suffix.lower() in (".npz", ".ark", ".sound", ".mat")
    return read_saved(path) if is_ours else None


def to_track(path: Path, sweep: Sweep, layout: EmaLayout = AS_IN_FILE) -> Trajectories:
    """As `read_ema`, for a sweep already read from `path`."""
    return start_at_zero(path, as_recorded(path, sweep, layout).track)


@np.errstate(over="ignore", invalid="ignore")
def as_recorded(path: Path, sweep: Sweep, layout: EmaLayout = AS_IN_FILE) -> Reading:
    """The user's word goes before the format's custom; what neither gives is an error."""
    sensors = _select(path, sweep, layout)
    shown = _axes_by_anatomy(sensors, sweep, layout) if sweep.axes_may_differ else None
    forward, up = shown or (layout.forward or sweep.forward or "", layout.up or sweep.up or "")
    start, rate, unit, others = 0.0, sweep.rate or layout.rate, layout.unit or sweep.unit or "", sweep.signals
    known = {"rate": sweep.times is not None or rate, "unit": unit, "forward": forward, "up": up}
    if missing := ", ".join(option(name) for name, value in known.items() if not value):
        remedy = f"give {missing} (in a recipe, the YAML keys of the same names)"
        raise AaitkError(f"{path} ({sweep.format}) does not say how to read it; {remedy}")
    if forward[-1] == up[-1]:
        raise AaitkError(f"{path}: forward ({forward}) and up ({up}) are the same axis; give both")
    columns = _orient(path, sensors, forward, up)
    matrix = (np.column_stack(list(columns.values())) * MILLIMETRES_PER[unit]).astype(np.float32)
    matrix[np.isinf(matrix)] = np.nan
    if sweep.times is not None:
        matrix, start, rate = regular_grid(path, sweep.times, matrix)
        others = {name: regular_grid(path, sweep.times, own[:, None])[0][:, 0] for name, own in others.items()}
    if rate is None or not LOWEST_RATE <= rate <= HIGHEST_RATE:
        remedy = "check its header, and that its times are seconds (or name the column time_ms)"
        raise AaitkError(f"{path} gives a rate of {rate:g} Hz, outside {LOWEST_RATE} to {HIGHEST_RATE}; {remedy}")
    if layout.rate and abs(layout.rate / rate - 1) > RATE_TOLERANCE:
        raise AaitkError(f"{path} is sampled at {rate:g} Hz, not {layout.rate:g}; leave the rate out")
    description = f"{sweep.format}, {rate:g} Hz, in {unit}, with {forward} forward and {up} up"
    description += ", as the places of the sensors show" if shown else ""
    track = Trajectories(matrix, tuple(columns), rate, start=start, origin=sweep.origin)
    return Reading(track, description, {"forward": forward, "up": up}, others)


def _axes_by_anatomy(sensors: dict[str, np.ndarray], sweep: Sweep, layout: EmaLayout) -> tuple[str, str] | None:
    """Forward and up, where the format's custom makes no mouth of the sensors and exactly one other choice does."""
    if layout.forward and layout.up:
        return None
    empty = {name: np.isnan(path).all(axis=0) for name, path in sensors.items()}  # for each axis
    centres = {name: centre(np.where(empty[name], 0, path)) for name, path in sensors.items() if not empty[name].all()}
    forward, up = layout.forward or sweep.forward, layout.up or sweep.up
    if forward and up and (forward, up) in ORIENTATIONS and is_in_order(turned(centres, forward, up)):
        return None
    # Swapped lips look like a head that is upside down, so the custom's up is never simply reversed.
    allowed = [(f, u) for f, u in ORIENTATIONS if layout.forward in (None, f) and layout.up in (None, u)]
    fitting = mouth_axes(centres, [(f, u) for f, u in allowed if u == up or u[-1] != str(up)[-1]])
    fitting = [(f, u) for f, u in fitting if u == up] or fitting
    return fitting[0] if len(fitting) == 1 else None


def _select(path: Path, sweep: Sweep, layout: EmaLayout) -> dict[str, np.ndarray]:
    """Our name -> (samples, 3) positions in the file's axes."""
    named = _by_our_names(sweep)
    if not layout.sensors:
        unused = {f"ch{key}" for key, values in sweep.sensors.items() if key.isdigit() and np.isnan(values).all()}
        named = {name: values for name, values in named.items() if name not in unused}
        if not named:
            raise AaitkError(f"{path} holds no sensor positions; columns must be named like TT_x and TT_y")
        if odd := [name for name in named if not re.fullmatch(SENSOR_NAME, name)]:
            raise AaitkError(f"{path}: {odd[0][:40]!r} cannot be a sensor's name; rename it with {option('sensors')}")
        return named
    known = {name.lower(): values for name, values in [*named.items(), *sweep.sensors.items(), *sweep.pointers.items()]}
    selected = {}
    for name, source in layout.sensors.items():
        key = str(source).lower()
        selected[name] = known.get(key, known.get(f"ch{key.lstrip('0')}", np.empty(0)))
        if not selected[name].size:
            present = ", ".join(" ".join(key.split()) for key in list(sweep.sensors)[:32])
            raise AaitkError(f"{path} has no sensor {source!r} to read as {name}; choose among {present}")
    if len({id(values) for values in selected.values()}) < len(selected):
        raise AaitkError(f"{path}: two names are given to the same sensor; correct the list of sensors")
    return selected


def _by_our_names(sweep: Sweep) -> dict[str, np.ndarray]:
    taken = {key.upper() for key in sweep.sensors}
    named: dict[str, np.ndarray] = {}
    for key, values in sweep.sensors.items():
        name = OUR_NAMES.get(key.upper(), key)
        if name in named or (name.upper() != key.upper() and name in taken):
            name = key  # a file with both TR and TD keeps both
        named[f"ch{key}" if key.isdigit() else "_".join(name.split())] = values
    return named


def _orient(path: Path, sensors: dict[str, np.ndarray], forward: str, up: str) -> dict[str, np.ndarray]:
    """Channel -> (samples,). z completes a right-handed frame, and is left out where the file has only two axes."""
    rotation = rotation_to(forward, up)
    measured = np.any([np.isfinite(positions).any(axis=0) for positions in sensors.values()], axis=0)
    if not measured.any():
        raise AaitkError(f"{path} has no measured position of {', '.join(sensors)}; check the channel numbers")
    channels = {}
    for name, positions in sensors.items():
        for axis, direction in zip("xyz", rotation, strict=True):
            column = int(np.abs(direction).argmax())
            if axis != "z" and not measured[column]:
                raise AaitkError(f"{path} has no values on its {'xyz'[column]} axis; check the forward and up axes")
            empty = np.isnan(positions).all(axis=0)
            if axis != "z" or (measured[column] and (empty.all() or not empty[column])):
                channels[f"{name}_{axis}"] = positions[:, column] * direction[column] + 0.0  # -0.0 + 0.0 is 0.0
    return channels


@np.errstate(over="ignore", invalid="ignore")  # damaged floats may be huge, or signalling NaNs
def read_sweep(path: Path, columns: int | None = None) -> Sweep:
    """The file's own numbers. Its first bytes tell the format; only AG500 files, which have none, go by suffix."""
    check_size(path)
    if saved := as_saved(path):
        values = without_rebuilt(saved).values
        sensors = {name: gather(values, own) for name, own in coordinate_columns(path, saved.channels).items()}
        return Sweep("aaitk's file", sensors, times=saved.times, unit="mm", forward="x", up="y", origin=saved.origin)
    with path.open("rb") as file:
        start = file.read(16)
    for magic, read in ((AG501_MAGIC, read_ag501), (EST_MAGIC, read_est_track), (SSFF_MAGIC, read_ssff_sweep)):
        if start.startswith(magic):
            return read(path)
    if start.startswith(MATLAB_MAGIC) or path.suffix.lower() == ".mat":
        return read_mat_sweep(path, columns)
    if start.startswith((b"RIFF", b"fLaC", b"NIST_1A")):
        raise AaitkError(f"{path} is audio, not EMA; give the file of sensor positions")
    return read_ag500(path) if path.suffix.lower() == ".pos" else read_ema_table(path, columns)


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
