"""Reading one file of positions: an EMA file, or any that the toolkit writes."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.ema.reading import as_recorded, read_sweep, regular_grid
from aaitk.ema.tract_variables import DERIVED, rebuilt_marks
from aaitk.errors import AaitkError
from aaitk.inference.bulk.outputs import CHANNELS
from aaitk.io.delimited import plain_name
from aaitk.io.overwrite import was_written_by
from aaitk.io.ssff import is_ssff, read_ssff, read_ssff_header
from aaitk.io.sweep import COORDINATE, STANDARD_SENSORS, check_size
from aaitk.io.text import read_text
from aaitk.io.trajectory_files import as_key, read_csv, read_praat_sound
from aaitk.trajectories import DEVIATION_SUFFIX, Trajectories, column_names

OUR_CHANNELS = [f"{sensor}_{axis}" for sensor in STANDARD_SENSORS for axis in "xyz"]
SPELLINGS = {plain_name(name): name for name in column_names([*OUR_CHANNELS, *DERIVED], error_bars=True)}


class _Stored(NamedTuple):
    times: np.ndarray  # (frames,) seconds
    values: np.ndarray  # (frames, names)
    names: tuple[str, ...]  # of channels, and of their deviations
    mouth: str = ""


def read_positions(path: Path, recording: str = "") -> Trajectories:
    """With the file's own `LA` and other derived channels, and its error bars.

    `recording` is the name to look for in an archive that holds several.
    """
    check_size(path)
    if not (stored := _stored(path, recording)):
        try:
            return as_recorded(path, read_sweep(path)).track
        except AaitkError as error:
            if " --" in str(error):
                raise AaitkError(f"{error}. Do that with `aaitk convert`, and use its CSV file") from error
            raise
    return _as_track(path, stored)


def read_archive(path: Path) -> dict[str, Trajectories]:
    """Every recording in a Kaldi archive from `aaitk invert`, by its key."""
    from aaitk.io.ark import read_matrices

    entries = read_matrices(f"ark:{path.absolute()}")
    return {key: _as_track(path, _named_beside(path, frame_times(len(each)), each)) for key, each in entries}


def is_prediction(track: Trajectories) -> bool:
    """Told by the clock, which every format keeps: no device has its first frame at 12.5 ms, and 100 a second."""
    return abs(track.start - frame_times(1).item()) < 1e-4 and abs(track.rate - FRAME_RATE) < 1e-2


def without_rebuilt(track: Trajectories) -> Trajectories:
    """Where `aaitk clean` estimated a sensor, neither it nor a signal that is made from it was measured."""
    values = track.values.copy()
    for column, name in enumerate(track.channels):
        for marks in rebuilt_marks(name).intersection(track.channels):
            values[track[marks] > 0, column] = np.nan
    return replace(track, values=values)


def _as_track(path: Path, stored: _Stored) -> Trajectories:
    if len(set(stored.names)) < len(stored.names):
        raise AaitkError(f"{path} has two columns of the same name; rename or remove one")
    channels = tuple(name for name in stored.names if not name.endswith(DEVIATION_SUFFIX))
    if not channels:
        raise AaitkError(f"{path} holds no positions; name its columns like TT_x and TT_y")
    values, start, rate = regular_grid(path, stored.times, stored.values)
    columns, gap = dict(zip(stored.names, values.T, strict=True)), np.full(len(values), np.nan, np.float32)
    values, deviations = np.column_stack([columns[name] for name in channels]), None
    if any(name + DEVIATION_SUFFIX in columns for name in channels):
        deviations = np.column_stack([columns.get(name + DEVIATION_SUFFIX, gap) for name in channels])
    return Trajectories(values, channels, rate, start=start, mouth=stored.mouth, deviations=deviations)


def _stored(path: Path, recording: str) -> _Stored | None:
    """None unless the file is in one of the toolkit's own forms."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        try:
            with np.load(path) as variables:
                return _unpacked(variables)
        except (KeyError, ValueError, EOFError, TypeError, BadZipFile) as error:
            raise AaitkError(
                f"{path} is not as `aaitk invert` writes it; invert the recording again, "
                "or save another program's array as .npy"
            ) from error
    if suffix == ".mat":
        from scipy.io import loadmat

        wanted = ("times", "values", "channels", "deviations", "mouth")
        with suppress(Exception):  # the reader of EMA files names the fault
            return _unpacked(loadmat(path, variable_names=wanted, squeeze_me=True))
    if suffix == ".sound":
        return _named_beside(path, *read_praat_sound(path))
    if suffix == ".ark":
        values = _entry(path, recording)
        return _named_beside(path, frame_times(len(values)), values)
    if is_ssff(path) and read_ssff_header(path).is_ours:
        header, columns = read_ssff(path)
        values = np.hstack(list(columns.values()))
        return _Stored(header.start + np.arange(len(values)) / header.rate, values, tuple(columns))
    if suffix in (".parquet", ".scp"):
        raise AaitkError(f"{path} is for many recordings; give the file of one, as `aaitk invert --out` writes it")
    if suffix in (".csv", ".tsv", ".txt"):
        with suppress(AaitkError):
            times, values, typed = read_csv(path)
            names = tuple(SPELLINGS.get(plain_name(name), name) for name in typed)
            is_standard = all(name in OUR_CHANNELS or not COORDINATE.fullmatch(name) for name in names)
            has_error_bars = any(name + DEVIATION_SUFFIX in names for name in names)
            if is_standard or has_error_bars or was_written_by("invert", path):
                return _Stored(times, values, names)
    return None


def _unpacked(variables: Any) -> _Stored:
    times, channels = np.ravel(variables["times"]), tuple(map(str, np.ravel(variables["channels"])))
    keys = ("values", "deviations") if "deviations" in variables else ("values",)
    values = np.hstack([np.reshape(variables[key], (len(times), len(channels))) for key in keys])
    mouth = "".join(map(str, np.ravel(variables.get("mouth", ""))))
    return _Stored(times, values.astype(np.float32), column_names(channels, len(keys) > 1), mouth)


def _entry(archive: Path, recording: str) -> np.ndarray:
    from aaitk.io.ark import read_matrices

    others: list[np.ndarray] = []
    for key, values in read_matrices(f"ark:{archive.absolute()}"):
        if key == as_key(recording):
            return values
        others = [*others[:1], values]
    if len(others) != 1:
        raise AaitkError(f"{archive} has no entry named {as_key(recording)}; invert that recording with --format csv")
    return others[0]


def _named_beside(path: Path, times: np.ndarray, values: np.ndarray) -> _Stored:
    own = path.with_suffix(f".{CHANNELS}")  # from `aaitk clean`
    listing = own if own.is_file() else path.with_name(CHANNELS)
    names = tuple(read_text(listing).split()) if listing.is_file() else ()
    if values.ndim != 2 or len(names) != values.shape[1]:
        raise AaitkError(f"{path} does not name its channels; keep the {CHANNELS} of `aaitk invert` beside it")
    return _Stored(times, values, names)
