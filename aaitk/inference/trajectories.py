"""What an inversion gives."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aaitk.dsp.clock import frame_times
from aaitk.ema.tract_variables import unit_of
from aaitk.errors import AaitkError
from aaitk.io import trajectory_formats as formats
from aaitk.io.overwrite import Source, guarded
from aaitk.io.trajectories import column_names, write_csv


@dataclass(frozen=True)
class Trajectories:
    values: np.ndarray  # (frames, channels) float32, in `units`
    channels: tuple[str, ...]
    mouth: str  # whose millimetres these are
    deviations: np.ndarray | None = None  # (frames, channels) standard deviations, in `units`
    sources: tuple[Source, ...] = field(default=(), repr=False)  # the audio, and any channel that was chosen

    @property
    def times(self) -> np.ndarray:
        """(frames,) seconds."""
        return frame_times(len(self.values))

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(map(unit_of, self.channels))

    def __getitem__(self, channel: str) -> np.ndarray:
        return self.values[:, {name: column for column, name in enumerate(self.channels)}[channel]]

    def columns(self, error_bars: bool = False) -> tuple[tuple[str, ...], np.ndarray]:
        """Names and (frames, names) values: the channels, then on request each one's `<channel>_sd`."""
        values = np.hstack([self.values, self._bars()]) if error_bars else self.values
        return column_names(self.channels, error_bars), values

    def save(self, path: str | os.PathLike[str], error_bars: bool = False, *, overwrite: bool = False) -> None:
        """The name's ending chooses the format: .csv, .npz, .mat, .ark, or .Sound for Praat.

        Without `overwrite`, a file is replaced only if it was saved from the same recording, and not changed since.
        """
        path = Path(path)
        files = [path, path.with_suffix(".scp")] if path.suffix.lower() == ".ark" else [path]
        with guarded("invert", files, self.sources, overwrite=overwrite):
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
                formats.write_npz(path, variables)
            case ".mat":
                formats.write_mat(path, variables)
            case ".ark":
                formats.write_ark(path, values)
            case ".sound":
                formats.write_praat_sound(path, values)
            case _:
                raise AaitkError(f"cannot tell the format of {path}; end its name in .csv, .npz, .mat, .ark or .Sound")

    def _bars(self) -> np.ndarray:
        if self.deviations is None:
            raise AaitkError(
                "the model has no error bars for this talker or this audio; save the trajectories without them"
            )
        return self.deviations
