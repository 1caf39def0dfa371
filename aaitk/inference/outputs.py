"""Where the trajectories of many recordings go: a folder of files, a long table, or both."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.inference.annotations import TextGrids
from aaitk.inference.archive import ARCHIVE, CHANNELS, Archive, channels_text, names_other_channels
from aaitk.inference.inputs import Input
from aaitk.io.atomic import write_text
from aaitk.io.audio import AUDIO_SUFFIXES
from aaitk.io.long_table import long_table
from aaitk.io.overwrite import REMEDY, Source, channel_sources
from aaitk.io.streams import create_file
from aaitk.io.textgrid import read_tier
from aaitk.io.trajectories import Trajectories

logger = logging.getLogger(__name__)

SUFFIXES = {"csv": ".csv", "npz": ".npz", "mat": ".mat", "ark": ".ark", "praat": ".Sound"}
DEFAULT_TIER = "label"
OTHER_TABLES = (".xlsx", ".xls", ".ods", ".tsv", ".mat", ".npz", ".rds", ".rda", ".rdata", ".feather", ".json", ".gz")


class Folder:
    """A file for each recording. `names` are those of the columns."""

    def __init__(
        self, folder: Path, inputs: Sequence[Input], names: Sequence[str], form: str, error_bars: bool, overwrite: bool
    ) -> None:
        self._folder, self._inputs, self._form, self._error_bars = folder, inputs, form, error_bars
        self._unlisted = names if form == "praat" else ()
        is_changed = form == "praat" and not overwrite and names_other_channels(folder, names)
        if is_changed and {*folder.glob("*.Sound"), *folder.glob(ARCHIVE)} - self.files().keys():
            raise AaitkError(f"{folder} holds other recordings, with other channels; {REMEDY}")

    def files(self) -> dict[Path, Sequence[Source]]:
        """All that will be written, each with what it is made from."""
        listing = {self._folder / CHANNELS: [CHANNELS]} if self._form == "praat" else {}
        return {**{self._path(each): [each.source, *channel_sources(each.channel)] for each in self._inputs}, **listing}

    def open(self, files: ExitStack) -> None:
        pass

    def add(self, recording: Input, talker: str, trajectories: Trajectories) -> None:
        trajectories.write(self._path(recording), self._error_bars)
        if self._unlisted:
            write_text(self._folder / CHANNELS, channels_text(self._unlisted))
            self._unlisted = ()

    def _path(self, recording: Input) -> Path:
        return self._folder / (recording.name + SUFFIXES[self._form])


class Table:
    """Labelled from the named tiers, or else from the phone tier if any recording has a TextGrid."""

    def __init__(
        self,
        path: Path,
        named: Sequence[Source],
        inputs: Sequence[Input],
        textgrids: TextGrids,
        tiers: Sequence[str],
        error_bars: bool,
    ) -> None:
        """`named` are the files and folders in which the `inputs` were found, and any chosen channel."""
        if path.suffix.lower() in (*AUDIO_SUFFIXES, ".ark", ".scp", ".textgrid") or path.name == CHANNELS:
            raise AaitkError(f"{path} is no name for a table; put one after --table, as in --table frames.csv")
        if path.suffix.lower() in OTHER_TABLES:
            raise AaitkError(f"{path}: a table cannot be written as {path.suffix}; end its name in .csv or .parquet")
        self._path, self._named, self._error_bars = path, named, error_bars
        self.textgrids = {each: found for each in inputs if (found := textgrids.of(each))}
        self._tiers: dict[str, str | None] = {tier: tier for tier in tiers}
        if self.textgrids and not tiers:
            self._tiers = {DEFAULT_TIER: None}
        if self._tiers and (bare := [each for each in inputs if each not in self.textgrids]):
            logger.warning(
                "No TextGrid matches %d of the recordings, such as %s; they get no labels", len(bare), bare[0]
            )

    def files(self) -> dict[Path, Sequence[Source]]:
        return {self._path: self._named}

    def open(self, files: ExitStack) -> None:
        file = files.enter_context(create_file(self._path))
        self._table = files.enter_context(long_table(file, self._path, list(self._tiers)))

    def add(self, recording: Input, talker: str, trajectories: Trajectories) -> None:
        from aaitk.align.label_files import checked  # most runs have no table, and start sooner without it

        textgrid = self.textgrids.get(recording)
        labels = {
            column: checked(textgrid, read_tier(textgrid, tier), len(trajectories.times), may_stop_early=True)
            for column, tier in self._tiers.items()
            if textgrid
        }
        self._table.add(recording.name, talker, trajectories.times, *trajectories.columns(self._error_bars), labels)


Output = Archive | Folder | Table
