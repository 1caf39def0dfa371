"""Trajectories, measured or predicted."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.folders import as_path
from aaitk.io.overwrite import Source, guarded, samples_source
from aaitk.io.ssff import write_ssff
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.io.trajectory_files import TIME_COLUMN, write_ark, write_csv, write_mat, write_npz, write_praat_sound

if TYPE_CHECKING:
    import pandas

DEVIATION_SUFFIX, SPEED_SUFFIX = "_sd", "_speed"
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
        units: each channel's unit: `mm`, `mm/s`, or `1` for none.
        mouth: of a prediction, whose millimetres these are.
        deviations: of a prediction, (frames, channels) standard deviations in `units`. It is None if the model has no
            error bars for this talker or this audio.
        sources: what they were made from, which `save` uses.
    """

    values: np.ndarray
    channels: tuple[str, ...]
    rate: float
    _: KW_ONLY
    start: float = 0.0
    mouth: str = ""
    deviations: np.ndarray | None = None
    sources: tuple[Source, ...] = field(default=(), repr=False)  # the audio, and any channel that was chosen

    @property
    def times(self) -> np.ndarray:
        """(frames,) seconds."""
        return (self.start * self.rate + np.arange(len(self.values))) / self.rate

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(map(unit_of, self.channels))

    def __getitem__(self, channel: str) -> np.ndarray:
        return self.values[:, {name: column for column, name in enumerate(self.channels)}[channel]]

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
        return pandas.DataFrame({TIME_COLUMN: self.times} | dict(zip(names, values.T, strict=True)))

    def save(self, path: str | os.PathLike[str], error_bars: bool = False, *, overwrite: bool = False) -> None:
        """Write a file, as `aaitk invert` does.

        Args:
            path: its ending chooses the format: .csv, .npz, .mat, .ark (with an .scp), .ssff for emuR, or .Sound for
                Praat.
            error_bars: whether to add the standard deviations.
            overwrite: whether to replace any file. Otherwise a file is replaced only if it was saved from the same
                recording, and has not been changed since.
        """
        path = as_path(path)
        files = [path, path.with_suffix(".scp")] if path.suffix.lower() == ".ark" else [path]
        with guarded("invert", files, self.sources or [samples_source(self.values)], overwrite=overwrite):
            self.write(path, error_bars)

    def write(self, path: Path, error_bars: bool = False) -> None:
        """`save`, for a caller that guards the file itself."""
        names, values = self.columns(error_bars)
        variables = {name: getattr(self, name) for name in ("times", "values", "channels", "units", "mouth")}
        variables |= {"deviations": self._bars()} if error_bars else {}
        match path.suffix.lower():
            case ".csv":
                write_csv(path, self.times, values, names)
            case ".npz":
                write_npz(path, variables)
            case ".mat":
                write_mat(path, variables)
            case ".ark":
                write_ark(path, values)
            case ".sound":
                write_praat_sound(path, values, self.rate, self.start)
            case ".ssff":
                write_ssff(path, values, names, self.rate, self.start)
            case _:
                endings = ".csv, .npz, .mat, .ark, .ssff or .Sound"
                raise AaitkError(f"cannot tell the format of {path}; end its name in {endings}")

    def _bars(self) -> np.ndarray:
        if self.deviations is None:
            raise AaitkError(
                "there are no error bars for this talker or this audio; ask for the trajectories without them"
            )
        return self.deviations


def unit_of(channel: str) -> str:
    if channel.endswith(SPEED_SUFFIX):
        return "mm/s"
    return "1" if channel in COSINES or channel.endswith(REBUILT_SUFFIX) else "mm"


def column_names(channels: Sequence[str], error_bars: bool) -> tuple[str, ...]:
    """The channels, then on request each one's standard deviation."""
    return *channels, *(name + DEVIATION_SUFFIX for name in channels if error_bars)
