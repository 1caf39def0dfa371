"""Trajectories, measured or predicted."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.errors import AaitkError, about
from aaitk.io import trajectory_files as files
from aaitk.io.delimited import plain_name
from aaitk.io.folders import as_path
from aaitk.io.origin import UNKNOWN, Origin, Record, read_records, record_file, recording_origin
from aaitk.io.overwrite import Source, guarded, samples_source
from aaitk.io.ssff import is_ssff, read_ssff, read_ssff_header, write_ssff
from aaitk.io.sweep import REBUILT_SUFFIX, check_size

if TYPE_CHECKING:
    import pandas

DEVIATION_SUFFIX, SPEED_SUFFIX = "_sd", "_speed"
ROUNDING = 0.02  # frames by which the times in a file may miss those that were saved
UNITS = {SPEED_SUFFIX: "mm/s", REBUILT_SUFFIX: "1", "_hz": "Hz", "_db": "dB"}  # by the end of a channel's name
COSINES = ("TTCL", "TBCL")  # tract variables that mean something only with the origin at the upper incisors


@dataclass(frozen=True)
class Trajectories:
    """Positions over time, measured or predicted, as `read_ema` and `Model.invert` give them.

    `trajectories["TT_y"]` is one channel, of shape (frames,). To wrap an array of your own, give the first three
    attributes, and `start` unless it is 0.

    Attributes:
        values: (frames, channels) float32 in `units`, with NaN in gaps.
        channels: the columns' names, such as `TT_x`.
        rate: frames a second: 100 from a model, and the file's own from `read_ema`.
        start: the first frame's time, in seconds from the audio's start: 0.0125 from a model.
        times: (frames,) each frame's time, in seconds.
        units: each channel's unit: `mm`, `mm/s`, `Hz`, `dB`, or `1` for none.
        origin: an Origin: whether they were measured or predicted, by which model and from which audio.
        mouth: of a prediction, whose millimetres these are: a training speaker's name, `average` or `typical`.
        deviations: of a prediction, (frames, channels) standard deviations in `units`. It is None if the model has no
            error bars for this talker or this audio.
        sources: what they were made from, which `save` uses.
    """

    values: np.ndarray
    channels: tuple[str, ...]
    rate: float
    _: KW_ONLY
    start: float = 0.0
    origin: Origin = UNKNOWN
    mouth: str = ""
    deviations: np.ndarray | None = None
    sources: tuple[Source, ...] = field(default=(), repr=False)  # the audio, and any channel that was chosen

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Trajectories":
        """Read a file that `save` or a command wrote. For a device's own file, use `read_ema`.

        Args:
            path: a file of one recording, in any of the formats of `save`.
        """
        if not (saved := read_saved(path := as_path(path))):
            raise AaitkError(f"{path} is not in a format that aaitk saves; read an EMA file with aaitk.read_ema")
        return saved

    @classmethod
    def from_columns(cls, values: np.ndarray, record: Record) -> "Trajectories":
        """The reverse of `columns` and `record`."""
        channels = tuple(name for name in record.columns if not name.endswith(DEVIATION_SUFFIX))
        if not channels:
            raise AaitkError("it holds no positions; name its columns like TT_x and TT_y")
        columns, gap = dict(zip(record.columns, values.T, strict=True)), np.full(len(values), np.nan)

        def stacked(ending: str) -> np.ndarray:
            return np.column_stack([columns.get(name + ending, gap) for name in channels]).astype(np.float32)

        bars = stacked(DEVIATION_SUFFIX) if any(name + DEVIATION_SUFFIX in columns for name in channels) else None
        track = cls(stacked(""), channels, record.rate, start=record.start, origin=record.origin, mouth=record.mouth)
        return replace(track, deviations=bars)

    @property
    def times(self) -> np.ndarray:
        """(frames,) seconds."""
        return (self.start * self.rate + np.arange(len(self.values))) / self.rate

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(map(unit_of, self.channels))

    def __getitem__(self, channel: str) -> np.ndarray:
        return self.values[:, {name: column for column, name in enumerate(self.channels)}[channel]]

    def at(self, times: ArrayLike, channels: Sequence[str] | None = None) -> np.ndarray:
        """The values at other times, by linear interpolation. NaN in gaps, and more than a frame beyond the ends.

        Args:
            times: seconds, in any shape.
            channels: the names of those wanted. By default all.

        Returns:
            An array of that shape, with a last axis for the channels.
        """
        times, own = np.asarray(times, float), self.times
        columns = self.values.T if channels is None else [self[name] for name in channels]
        values = np.stack([np.interp(times, own, column) for column in columns], axis=-1)
        values[(times < own[0] - 1 / self.rate) | (times > own[-1] + 1 / self.rate)] = np.nan
        return np.where(np.isfinite(values), values, np.nan)

    def resampled(self, rate: float, seconds: float) -> "Trajectories":
        """Frames that cover the audio from end to end, as lhotse and Kaldi's `--snip-edges=false` count them.

        Args:
            rate: frames a second. Frame t is centred at (t + 0.5) / rate.
            seconds: the audio's length.
        """
        times = (np.arange(max(1, int(seconds * rate + 0.5 + 1e-6))) + 0.5) / rate
        held = np.clip(times, self.start, self.times[-1])
        bars = None if self.deviations is None else replace(self, values=self.deviations).at(held).astype(np.float32)
        return replace(self, values=self.at(held).astype(np.float32), deviations=bars, rate=rate, start=0.5 / rate)

    def record(self, error_bars: bool = False) -> Record:
        names = column_names(self.channels, error_bars)
        return Record(self.origin, self.mouth, names, float(self.rate), float(self.start))

    def columns(self, error_bars: bool = False) -> tuple[tuple[str, ...], np.ndarray]:
        """Names and (frames, names) values: the channels, then on request each one's `<channel>_sd`."""
        values = np.hstack([self.values, self._bars()]) if error_bars else self.values
        return column_names(self.channels, error_bars), values

    def to_dataframe(self, error_bars: bool = False) -> "pandas.DataFrame":
        """A pandas DataFrame with the CSV file's columns: `time_s`, then the channels. It needs `pip install pandas`.

        Args:
            error_bars: whether to add each channel's standard deviation, as `TT_x_sd`.
        """
        try:
            import pandas
        except ImportError:
            raise AaitkError("a DataFrame needs pandas; run `pip install pandas`") from None
        names, values = self.columns(error_bars)
        return pandas.DataFrame({files.TIME_COLUMN: self.times} | dict(zip(names, values.T, strict=True)))

    def save(self, path: str | os.PathLike[str], error_bars: bool = False, *, overwrite: bool = False) -> None:
        """Write a file, as `aaitk invert` does, and beside it their origin: `take.csv` gets `take.csv.origin.json`.

        Args:
            path: its ending chooses the format: .csv, .npz, .mat, .ark (with an .scp), .ssff for emuR, or .Sound for
                Praat.
            error_bars: whether to add the standard deviations.
            overwrite: whether to replace any file. Otherwise a file is replaced only if it was saved from the same
                recording, and has not been changed since.
        """
        path = as_path(path)
        outputs = [path, path.with_suffix(".scp")] if path.suffix.lower() == ".ark" else [path]
        with guarded("invert", outputs, self.sources or [samples_source(self.values)], overwrite=overwrite):
            self.write(path, error_bars)

    def write(self, path: Path, error_bars: bool = False, suffix: str = "") -> None:
        """`save`, for a caller that guards the file itself. `suffix` chooses the format, whatever the file's name."""
        names, values = self.columns(error_bars)
        variables = {name: getattr(self, name) for name in ("times", "values", "channels", "units", "mouth")}
        variables |= {"deviations": self._bars()} if error_bars else {}
        writers = {
            ".csv": lambda: files.write_csv(path, self.times, values, names),
            ".npz": lambda: files.write_npz(path, variables),
            ".mat": lambda: files.write_mat(path, variables),
            ".ark": lambda: files.write_ark(path, values),
            ".sound": lambda: files.write_praat_sound(path, values, self.rate, self.start),
            ".ssff": lambda: write_ssff(path, values, names, self.rate, self.start),
        }
        if (suffix := (suffix or path.suffix).lower()) not in writers:
            raise AaitkError(
                f"cannot tell the format of {path}; end its name in .csv, .npz, .mat, .ark, .ssff or .Sound"
            )
        with recording_origin(path, {files.as_key(path.stem) if suffix == ".ark" else "": self.record(error_bars)}):
            writers[suffix]()

    def _bars(self) -> np.ndarray:
        if self.deviations is None:
            raise AaitkError(
                "there are no error bars for this talker or this audio; ask for the trajectories without them"
            )
        return self.deviations


def read_saved(path: Path) -> Trajectories | None:
    """None unless the file is in a form that aaitk writes. A table's columns are taken as they are named."""
    check_size(path)
    suffix, records = path.suffix.lower(), read_records(path)
    if suffix == ".ark":
        from aaitk.io.ark import read_matrices

        (key, matrix), *others = list(islice(read_matrices(f"ark:{path.absolute()}"), 2)) or [("", np.empty(0))]
        if others:
            raise AaitkError(f"{path} holds many recordings; read them with aaitk.RecordingSet, or invert just one")
        return from_archive(path, matrix, records.get(key))
    record = records.get("", Record())
    if suffix in (".npz", ".mat") and (variables := files.read_variables(path)):
        times, values = variables["times"], variables["values"]
        names = column_names(variables["channels"], values.shape[1] > len(variables["channels"]))
        if variables["mouth"] and not records:  # only a prediction names its mouth
            record = Record(Origin("predicted"), variables["mouth"])
    elif suffix == ".npz":
        raise AaitkError(f"{path} is not as aaitk writes it; make it again, or save another program's array as .npy")
    elif suffix == ".sound":
        (times, values), names = files.read_praat_sound(path), record.columns or files.listed_channels(path)
    elif is_ssff(path) and read_ssff_header(path).is_ours:
        header, columns = read_ssff(path)
        values, names = np.hstack(list(columns.values())), tuple(columns)
        times = header.start + np.arange(len(values)) / header.rate
    elif suffix in (".csv", ".tsv", ".txt") or records:
        times, values, names = files.read_csv(path)
        saved = {plain_name(name): name for name in record.columns}  # R and spreadsheets may respell a header
        names = tuple(name if name in record.columns else saved.get(plain_name(name), name) for name in names)
    else:
        return None
    return from_rows(path, times, values, replace(record, columns=names))


def from_rows(path: Path, times: np.ndarray, values: np.ndarray, record: Record) -> Trajectories:
    """(rows,) seconds and (rows, columns) values. Rows may have been deleted, so the record's clock is only a check."""
    _check_columns(path, values, record)
    if len(times) == 1 and record.rate:
        start, rate = float(times[0]), record.rate
    else:
        values, start, rate = files.regular_grid(path, times, values)
    if max(abs(start - record.start) * rate, abs(record.rate / rate - 1) * len(values)) < ROUNDING:
        start, rate = record.start, record.rate
    with about(path):
        return Trajectories.from_columns(values, replace(record, rate=rate, start=start))


def from_archive(path: Path, matrix: np.ndarray, record: Record | None) -> Trajectories:
    """An archive with a list of channels and no record is on the models' clock."""
    record = record or Record(UNKNOWN, "", files.listed_channels(path), FRAME_RATE, frame_times(1).item())
    _check_columns(path, matrix, record)
    return Trajectories.from_columns(matrix, record)


def _check_columns(path: Path, values: np.ndarray, record: Record) -> None:
    if values.ndim != 2 or len(record.columns) != values.shape[1]:
        raise AaitkError(f"{path} does not name its channels; keep its {record_file(path).name} beside it")


def unit_of(channel: str) -> str:
    usual = "1" if channel in COSINES else "mm"
    return next((unit for ending, unit in UNITS.items() if channel.endswith(ending)), usual)


def column_names(channels: Sequence[str], error_bars: bool) -> tuple[str, ...]:
    """The channels, then on request each one's standard deviation."""
    return *channels, *(name + DEVIATION_SUFFIX for name in channels if error_bars)
