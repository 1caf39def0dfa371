"""Where the trajectories of many recordings go: a folder, a long table, or both."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from aaitk.align.label_files import checked
from aaitk.errors import AaitkError
from aaitk.inference.annotations import TextGrids
from aaitk.inference.inputs import Input
from aaitk.inference.trajectories import Trajectories
from aaitk.io.atomic import write_text
from aaitk.io.long_table import long_table
from aaitk.io.streams import create_file
from aaitk.io.textgrid import read_tier

logger = logging.getLogger(__name__)

SUFFIXES = {"csv": ".csv", "npz": ".npz", "mat": ".mat", "ark": ".ark", "praat": ".Sound"}
ARCHIVE = "trajectories.ark"
CHANNELS = "channels.txt"  # for the formats that cannot hold names
DEFAULT_TIER = "label"


class Folder:
    """A file for each recording; or for Kaldi, one archive with its scp."""

    def __init__(self, folder: Path, form: str, error_bars: bool) -> None:
        self._folder, self._form, self._error_bars = folder, form, error_bars
        self._names: tuple[str, ...] = ()

    def paths(self, inputs: Sequence[Input]) -> list[Path]:
        """All that will be written."""
        if self._form == "ark":
            return [self._folder / name for name in (ARCHIVE, Path(ARCHIVE).with_suffix(".scp"), CHANNELS)]
        for each in inputs:
            path, source = self._path(each), each.source
            if isinstance(source, Path) and path.exists() and path.parent.resolve() == source.parent.resolve():
                raise AaitkError(f"{path} lies beside its audio and may be measured data; choose another --out")
        return [*map(self._path, inputs), *[self._folder / CHANNELS] * (self._form == "praat")]

    def open(self, files: ExitStack) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._form == "ark":
            from aaitk.io.ark import MatrixWriter

            archive = self._folder / ARCHIVE
            self._archive = files.enter_context(MatrixWriter.to_files(archive, archive.with_suffix(".scp")))

    def add(self, recording: Input, talker: str, trajectories: Trajectories) -> None:
        names, values = trajectories.columns(self._error_bars)
        if self._form in ("ark", "praat") and names != self._names:
            write_text(self._folder / CHANNELS, "".join(f"{name}\n" for name in names))
            self._names = names
        if self._form == "ark":
            self._archive.write(recording.key, values)
        else:
            trajectories.write(self._path(recording), self._error_bars)

    def _path(self, recording: Input) -> Path:
        return self._folder / (recording.name + SUFFIXES[self._form])


class Table:
    """Labelled from the named tiers, or else from the phone tier if any recording has a TextGrid."""

    def __init__(
        self, path: Path, inputs: Sequence[Input], textgrids: TextGrids, tiers: Sequence[str], error_bars: bool
    ) -> None:
        self._path, self._error_bars = path, error_bars
        self._textgrids = {each: found for each in inputs if (found := textgrids.of(each))}
        self._tiers: dict[str, str | None] = {tier: tier for tier in tiers}
        if self._textgrids and not tiers:
            self._tiers = {DEFAULT_TIER: None}
        if self._tiers and (bare := [each for each in inputs if each not in self._textgrids]):
            logger.warning(
                "No TextGrid matches %d of the recordings, such as %s; they get no labels", len(bare), bare[0]
            )

    def paths(self, inputs: Sequence[Input]) -> list[Path]:
        return [self._path]

    def open(self, files: ExitStack) -> None:
        file = files.enter_context(create_file(self._path))
        self._table = files.enter_context(long_table(file, self._path, list(self._tiers)))

    def add(self, recording: Input, talker: str, trajectories: Trajectories) -> None:
        textgrid = self._textgrids.get(recording)
        labels = {
            column: checked(textgrid, read_tier(textgrid, tier), len(trajectories.times), may_stop_early=True)
            for column, tier in self._tiers.items()
            if textgrid
        }
        self._table.add(recording.name, talker, trajectories.times, *trajectories.columns(self._error_bars), labels)


def check_apart(written: Iterable[Path], read: Iterable[Path]) -> None:
    taken = {path.resolve() for path in read}
    for path in written:
        if (resolved := path.resolve()) in taken:
            raise AaitkError(f"{path} is an input or another output, and would be overwritten; write somewhere else")
        taken.add(resolved)
