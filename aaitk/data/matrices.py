"""Trajectories in archives and long tables, and in other programs' files that do not name their channels."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import HIGHEST_RATE, LOWEST_RATE, EmaLayout
from aaitk.data.file_kinds import TABLE_SUFFIXES
from aaitk.data.recording import Recording
from aaitk.dsp.clock import frame_times
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import OUR_NAMES, read_ema
from aaitk.ema.signals import DERIVED
from aaitk.errors import AaitkError, option
from aaitk.io.ark import load_matrix, read_matrices
from aaitk.io.delimited import read_delimited
from aaitk.io.origin import Record, read_records
from aaitk.io.sweep import COORDINATE, check_size
from aaitk.io.table import read_table
from aaitk.io.text import read_text
from aaitk.io.trajectory_files import is_long_table, listed_channels, read_long_table, read_praat_sound, regular_grid
from aaitk.trajectories import Trajectories, from_archive, from_rows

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
            raise AaitkError(f"no first frame lies at {start:g} s; give {option('start')} in seconds, such as 0.01")
        text = channels if isinstance(channels, str) else ",".join(channels or ())
        if text.strip().lower() == SPARC:
            return cls(SPARC_CHANNELS, rate or SPARC_RATE, start, SPARC_VOICE_COLUMNS)
        is_listed = os.path.isfile(text)  # noqa: PTH113  Path's fails on a long list of names
        names = channel_names(read_text(Path(text)), text) if is_listed else channel_names(text, option("channels"))
        return cls(names, rate, start)

    def reader(self, path: Path) -> Callable[[], Trajectories] | None:
        """For a file with no record, if the layout has a say in how it is read."""
        suffix = path.suffix.lower()
        if suffix == ".npy":
            return partial(self._read_npy, path)
        if suffix == ".sound" and not listed_channels(path):
            return partial(self._read_sound, path)
        return partial(self._read_table, path) if suffix in TABLE_SUFFIXES and self.rate else None

    def entries(self, path: Path) -> list[Recording]:
        """Of an archive, its .scp, or a long table."""
        is_script = path.suffix.lower() == ".scp"
        records = read_records(path.with_suffix(".ark") if is_script else path)

        def timed(name: str, times: np.ndarray, values: np.ndarray, columns: tuple[str, ...]) -> Trajectories:
            return from_rows(path, times, values, replace(records.get(name, Record()), columns=columns))

        def stored(key: str, matrix: str | np.ndarray) -> Trajectories:
            matrix = load_matrix(matrix) if isinstance(matrix, str) else matrix
            is_ours = key in records or listed_channels(path)
            return from_archive(path, matrix, records.get(key)) if is_ours else self._named(path, matrix)

        if is_long_table(path):
            found = [
                Recording(name, talker=talker, read=partial(timed, name, *rows))
                for name, talker, rows in read_long_table(path)
            ]
        else:
            matrices = read_table(path).items() if is_script else read_matrices(f"ark:{path.absolute()}")
            found = [Recording(key, read=partial(stored, key, matrix)) for key, matrix in matrices]
        for each in found:
            each.archive, each.is_output, each.origin = path, True, records.get(each.stem, Record()).origin
        return found

    def _named(self, path: Path, matrix: np.ndarray) -> Trajectories:
        channels, rate = self.channels or channel_names(" ".join(listed_channels(path)), path), self.rate
        if not (channels and rate):
            raise AaitkError(
                f"{path} does not give its channels and rate; "
                f"give {option('channels', 'TT_x,TT_y,...')} and {option('rate', 'HZ')}, or {option('channels', SPARC)}"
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
                f"name every column with {option('channels')}"
            )
        return Trajectories(matrix[:, : len(channels)].astype(np.float32), channels, rate, start=self.start)

    def _read_npy(self, path: Path) -> Trajectories:
        check_size(path)
        try:
            with path.open("rb") as file:
                matrix = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise AaitkError(
                f"{path} is not a whole, plain array; save one with numpy.save, such as SPARC's `code['ema']`"
            ) from error
        return self._named(path, matrix)

    def _read_table(self, path: Path) -> Trajectories:
        """The layout serves only a table that does not say how to read it: one with no times, or no header."""
        try:
            return EmaReader().track(path)
        except AaitkError:
            with suppress(AaitkError):
                untimed = read_ema(path, EmaLayout(rate=self.rate, unit="mm", forward="x", up="y"))
                return replace(untimed, start=self.start)
            with suppress(AaitkError):
                table = read_delimited(path, lambda _: False)
                return self._named(path, table.numbers(range(table.width)))
            raise

    def _read_sound(self, path: Path) -> Trajectories:
        values, start, rate = regular_grid(path, *read_praat_sound(path))
        return MatrixLayout(self.channels, rate, start)._named(path, values)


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
