"""Trajectories, measured or predicted."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.ssff import write_ssff
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.io.trajectory_files import TIME_COLUMN, write_ark, write_csv, write_mat, write_npz, write_praat_sound
from aaitk.storage.folders import as_path
from aaitk.storage.overwrite import Source, guarded, samples_source

if TYPE_CHECKING:
    import pandas

DEVIATION_SUFFIX, SPEED_SUFFIX = "_sd", "_speed"
COSINES = ("TTCL", "TBCL")  # tract variables that mean something only with the origin at the upper incisors


@dataclass(frozen=True)
class Trajectories:
    """Positions over time, as `read_ema` and a model's `invert` give them: x forward, y up, z lateral.

    Attributes:
        values: (frames, channels) float32 in `units`, NaN in gaps. `trajectories["TT_y"]` is one (frames,) column.
        channels: the columns' names, such as "TT_x".
        rate: frames a second.
        start: the first frame's time, in seconds from the audio's start.
        mouth: of a prediction, whose millimetres these are.
        deviations: of a prediction, (frames, channels) standard deviations in `units`, or None.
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
        """A row a frame, with the columns of the CSV file: `time_s`, the channels, and on request their `_sd`."""
        try:
            import pandas
        except ImportError:
            raise AaitkError("a DataFrame needs pandas; run `pip install pandas`") from None
        names, values = self.columns(error_bars)
        return pandas.DataFrame({TIME_COLUMN: self.times} | dict(zip(names, values.T, strict=True)))

    def save(self, path: str | os.PathLike[str], error_bars: bool = False, *, overwrite: bool = False) -> None:
        """The name's ending chooses the format: .csv, .npz, .mat, .ark, .ssff for emuR, or .Sound for Praat.

        Without `overwrite`, a file is replaced only if it was saved from the same recording, and not changed since.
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
