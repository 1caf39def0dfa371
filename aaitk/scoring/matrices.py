"""Trajectories in files that do not name their channels: .npy, Kaldi's archives, and Praat's Sounds."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import HIGHEST_RATE, LOWEST_RATE
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.ema.reading import OUR_NAMES, regular_grid
from aaitk.ema.tract_variables import DERIVED
from aaitk.errors import AaitkError
from aaitk.inference.bulk.outputs import CHANNELS
from aaitk.io.delimited import read_delimited
from aaitk.io.sweep import COORDINATE, check_size
from aaitk.io.text import read_text
from aaitk.io.trajectory_files import read_praat_sound
from aaitk.trajectories import Trajectories

FIRST_FRAME_S = frame_times(1).item()  # also that of Kaldi, wav2vec 2.0, HuBERT and WavLM
SPARC = "sparc"
SPARC_CHANNELS = tuple(f"{sensor}_{axis}" for sensor in ("TD", "TB", "TT", "LI", "UL", "LL") for axis in "xy")
SPARC_RATE = 50
SPARC_VOICE_COLUMNS = 3  # pitch, loudness and periodicity may follow


@dataclass(frozen=True)
class MatrixLayout:
    """What the user says of such files. An archive or a Sound with a list of channels beside it is aaitk's own."""

    channels: tuple[str, ...] = ()
    rate: float | None = None
    start: float = FIRST_FRAME_S
    spare_columns: int = 0

    @classmethod
    def of(cls, channels: str | Sequence[str] | None, rate: float | None, start: float | None) -> "MatrixLayout":
        if rate is not None and not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise AaitkError(f"a rate of {rate:g} is outside {LOWEST_RATE} to {HIGHEST_RATE}; give frames a second")
        start = FIRST_FRAME_S if start is None else start
        if not abs(start) <= 1:
            raise AaitkError(f"the first frame cannot lie at {start:g} s; give --start in seconds, such as 0.01")
        text = channels if isinstance(channels, str) else ",".join(channels or ())
        if text.strip().lower() == SPARC:
            return cls(SPARC_CHANNELS, rate or SPARC_RATE, start, SPARC_VOICE_COLUMNS)
        is_listed = os.path.isfile(text)  # noqa: PTH113  Path's fails on a long list of names
        names = channel_names(read_text(Path(text)), text) if is_listed else channel_names(text, "--channels")
        return cls(names, rate, start)

    def track(self, path: Path, matrix: np.ndarray) -> Trajectories:
        """`matrix` is from the file `path`: (frames, channels), or the other way round."""
        if path.suffix.lower() != ".npy" and (listed := _listed_beside(path)):
            return MatrixLayout(listed, FRAME_RATE)._named(path, matrix)
        return self._named(path, matrix)

    def _named(self, path: Path, matrix: np.ndarray) -> Trajectories:
        channels, rate = self.channels or _listed_beside(path), self.rate
        if not (channels and rate):
            raise AaitkError(
                f"{path} does not give its channels and rate; "
                f"give --channels TT_x,TT_y,... and --rate HZ, or --channels {SPARC}"
            )
        if name := next((each for each in channels if each.endswith("_z") and f"{each[:-1]}y" not in channels), None):
            raise AaitkError(f"{path} would have {name} and no {name[:-1]}y; z is lateral here, so call the height y")
        matrix = matrix[0] if matrix.ndim == 3 and len(matrix) == 1 else matrix  # a batch of one
        widths = range(len(channels), len(channels) + self.spare_columns + 1)
        if matrix.ndim == 2 and matrix.shape[1] not in widths:
            matrix = matrix.T if len(matrix) in widths else matrix
        if matrix.ndim != 2 or matrix.shape[1] not in widths or matrix.dtype.kind not in "fiu":
            raise AaitkError(
                f"{path} holds {matrix.dtype} of shape {matrix.shape}, not numbers for {len(channels)} channels; "
                "name every column with --channels"
            )
        return Trajectories(matrix[:, : len(channels)].astype(np.float32), channels, rate, start=self.start)

    def read_npy(self, path: Path) -> Trajectories:
        check_size(path)
        try:
            with path.open("rb") as file:
                matrix = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise AaitkError(
                f"{path} is not a whole, plain array; save one with numpy.save, such as SPARC's `code['ema']`"
            ) from error
        return self.track(path, matrix)

    def read_numbers(self, path: Path) -> Trajectories:
        """A table with no header, as from numpy.savetxt."""
        table = read_delimited(path, lambda _: False)
        return self._named(path, table.numbers(range(table.width)))

    def read_sound(self, path: Path) -> Trajectories:
        times, values = read_praat_sound(path)
        values, start, rate = regular_grid(path, times, values)
        named = MatrixLayout(self.channels, rate).track(path, values)
        return Trajectories(named.values, named.channels, rate, start=start)


def channel_names(text: str, source: object) -> tuple[str, ...]:
    """In our spelling: `TTX`, `tt_x` and `'TT-x'` are all TT_x, and `JAWY` is LI_y."""
    names = []
    for word in re.findall(r"[^\s,;'\"‘’“”\[\]]+", unicodedata.normalize("NFKC", text)):
        match = COORDINATE.fullmatch(word)
        if match and (sensor := OUR_NAMES.get(match["sensor"].upper())):
            word = f"{sensor}_{match['axis'].lower()}"
        names.append(word.upper() if word.upper() in DERIVED else word)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise AaitkError(f"{source} names {repeated[0]} twice; give each channel a name of its own")
    return tuple(names)


def _listed_beside(path: Path) -> tuple[str, ...]:
    """As `aaitk clean`, `aaitk invert` and stage 7 list them."""
    for listing in (path.with_suffix(f".{CHANNELS}"), path.with_name(CHANNELS), path.with_name("channels")):
        if listing.is_file():
            return channel_names(read_text(listing), listing)
    return ()
