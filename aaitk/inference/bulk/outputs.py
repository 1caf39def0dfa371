"""Where the trajectories go: a folder of files, a folder's one Kaldi archive, or a long table."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.data.directory import DataDir, format_table
from aaitk.data.recording import Recording
from aaitk.errors import AaitkError, counted, logger, option
from aaitk.inference.bulk.options import Inversion
from aaitk.io.ark import MatrixWriter, read_matrices
from aaitk.io.atomic import write_text, writing
from aaitk.io.columns import writing_table
from aaitk.io.interval import Interval
from aaitk.io.origin import Record, read_records, recording_origin
from aaitk.io.overwrite import Guard, Overtaken, Source, guarded, refusal
from aaitk.io.table import read_table
from aaitk.io.trajectory_files import CHANNELS, as_columns, as_key, long_rows
from aaitk.trajectories import Trajectories

ARCHIVE = "trajectories.ark"
FEATURE_TABLES, SPEAKER_TABLES = ("feats.scp", "utt2num_frames"), ("utt2spk", "spk2utt")
SUFFIXES = {"csv": ".csv", "npz": ".npz", "mat": ".mat", "ark": ".ark", "praat": ".Sound", "ssff": ".ssff"}
DEFAULT_TIER = "label"
OTHER_TABLES = (".xlsx", ".xls", ".ods", ".tsv", ".mat", ".npz", ".rds", ".rda", ".rdata", ".feather", ".json", ".gz")


@dataclass(frozen=True)
class Destination:
    """The command's options of the same names."""

    out: Path | None
    format: str
    table: Path | None
    tiers: Sequence[str]
    overwrite: bool

    def __post_init__(self) -> None:
        out, add_out, add_table = self.out, option("out", "DIR"), option("table", "FILE.csv")
        if out and out.suffix.lower() in (*map(str.lower, SUFFIXES.values()), ".parquet") and not out.exists():
            mistake = f"{option('out')} takes a folder, and {out} looks like a file"
            raise AaitkError(f"{mistake}; for one file, give {add_table}")
        if self.format != "csv" and not out:
            raise AaitkError(f"{option('format', self.format)} is for the files in a folder; add {add_out}")
        if not (out or self.table):
            raise AaitkError(f"say where the trajectories go, with {add_out} or {add_table}")


def channels_text(names: Sequence[str]) -> str:
    return "".join(f"{name}\n" for name in names)


def names_other_channels(folder: Path, names: Sequence[str]) -> bool:
    return (folder / CHANNELS).is_file() and (folder / CHANNELS).read_bytes() != channels_text(names).encode()


def _channel(key: str, channel: int | None) -> Source:
    return f"{key} channel", str(channel)  # no key holds a space


class Archive:
    """The new matrices wait in a nameless file. At the end they are joined with what the archive holds by then."""

    def __init__(self, folder: Path, inversion: Inversion, reads: Sequence[Path], to: Destination) -> None:
        self._folder, self._reads, self._overwrite = folder, reads, to.overwrite
        self._names, self._error_bars = inversion.columns, inversion.options.error_bars
        self._ark, self._scp = folder / ARCHIVE, (folder / ARCHIVE).with_suffix(".scp")
        present = {name for name in ("wav.scp", "ema.scp", *SPEAKER_TABLES) if (folder / name).exists()}
        has_own_speakers = present not in (set(), set(SPEAKER_TABLES))  # as a data directory has
        self._tables = [*FEATURE_TABLES, *(() if has_own_speakers else SPEAKER_TABLES)]
        self._inputs = {each.key: each for each in inversion.recordings}
        self._frames: dict[str, int] = {}  # of each matrix that waits
        self._records: dict[str, Record] = {}
        with self._guarded(self._inputs) as guard:
            self._keys_to_keep(guard, set(self._inputs))

    def add(self, recording: Recording, trajectories: Trajectories) -> None:
        with writing(self._ark):
            self._waiting.write(trajectories.columns(self._error_bars)[1].astype(np.float32).tobytes())
        self._frames[recording.key] = len(trajectories.values)
        self._records[recording.key] = trajectories.record(self._error_bars)

    @contextmanager
    def opened(self) -> Iterator[None]:
        with writing(self._ark):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._waiting = tempfile.TemporaryFile(prefix=".", dir=self._folder)  # noqa: SIM115
        try:
            yield
            while True:
                with suppress(Overtaken), self._guarded(self._frames) as guard, writing(self._ark):
                    self._join(guard)
                    return
        finally:
            with suppress(OSError):  # a full disk has been reported
                self._waiting.close()

    def _guarded(self, keys: Iterable[str]) -> AbstractContextManager[Guard]:
        entries = [self._inputs[key] for key in keys]
        sources = [source for each in entries for source in ((each.key, each.source), _channel(each.key, each.channel))]
        files: list[tuple[Path, Sequence[Source]]]
        files = [(self._ark, sources), (self._scp, [ARCHIVE]), (self._folder / CHANNELS, [CHANNELS])]
        files += [(self._folder / name, [name]) for name in self._tables]
        return guarded("invert", files, reads=self._reads, overwrite=self._overwrite, adding=True)

    def _entries(self) -> Iterator[tuple[str, np.ndarray]]:
        return read_matrices(f"ark:{self._ark.absolute()}")

    def _keys_to_keep(self, guard: Guard, new: set[str]) -> set[str]:
        held = {key for key, _ in self._entries()} if guard.is_own(self._ark) else set()
        clashes = [key for key in held & new if not self._is_from_same_input(guard, self._inputs[key])]
        if clashes and not self._overwrite:
            raise refusal(f"{self._ark} holds a {min(clashes)} that was made from another input")
        if not names_other_channels(self._folder, self._names):
            return held - new
        if (held - self._inputs.keys() or any(self._folder.glob("*.Sound"))) and not self._overwrite:
            raise refusal(f"{self._folder} holds other recordings, with other channels")
        return set()

    def _is_from_same_input(self, guard: Guard, entry: Recording) -> bool:
        """As for a file, a channel that aaitk chose may give way to one that the user chooses."""
        channels = (_channel(entry.key, channel) for channel in (entry.channel, None))
        is_same_channel = any(guard.came_from(self._ark, each) for each in channels)
        return is_same_channel and guard.came_from(self._ark, (entry.key, entry.source))

    def _join(self, guard: Guard) -> None:
        kept, existed = self._keys_to_keep(guard, set(self._frames)), self._ark.exists()
        self._waiting.seek(0)
        frames = dict(self._frames)
        records = {key: own for key, own in read_records(self._ark).items() if key in kept} if kept else {}
        with (
            recording_origin(self._ark, records | self._records),
            MatrixWriter.to_files(self._ark, self._scp) as writer,
        ):
            for key, values in self._entries() if kept else ():
                if key in kept:
                    writer.write(key, values)
                    frames[key] = len(values)
            for key, count in self._frames.items():
                content = self._waiting.read(4 * count * len(self._names))
                writer.write(key, np.frombuffer(content, np.float32).reshape(count, len(self._names)))
        self._write_tables(frames)
        if not guard.is_own(self._folder / CHANNELS) or names_other_channels(self._folder, self._names):
            write_text(self._folder / CHANNELS, channels_text(self._names))
        if existed:
            others = f", keeping its {counted(len(kept), 'other recording')}" * bool(kept)
            logger.info("Replaced %s%s", self._ark, others)

    def _write_tables(self, frames: dict[str, int]) -> None:
        """Kaldi wants a key to begin with its speaker, so any other utterance is a speaker of its own."""
        talkers = read_table(self._folder / "utt2spk") if (self._folder / "utt2spk").is_file() else {}
        talkers |= {key: as_key(each.talker) for key, each in self._inputs.items()}
        utt2spk = {key: talkers[key] if key.startswith(talkers.get(key, " ")) else key for key in frames}
        lengths = {key: str(count) for key, count in frames.items()}
        tables = DataDir({"feats.scp": read_table(self._scp), "utt2num_frames": lengths, "utt2spk": utt2spk}).tables
        for name in self._tables:
            write_text(self._folder / name, format_table(name, tables[name]))


class Folder:
    """A file for each recording. Praat's cannot name their columns, so those are listed beside them."""

    def __init__(self, folder: Path, inversion: Inversion, to: Destination) -> None:
        self._folder, self._form, self._error_bars = folder, to.format, inversion.options.error_bars
        self._unlisted = inversion.columns if to.format == "praat" else ()
        self.listing = (folder / CHANNELS, [CHANNELS]) if self._unlisted else None
        if self._unlisted and not to.overwrite and names_other_channels(folder, self._unlisted):
            own = {self.files_of(each)[0] for each in inversion.recordings}
            if {*folder.glob("*.Sound"), *folder.glob(ARCHIVE)} - own:
                raise refusal(f"{folder} holds other recordings, with other channels")

    def files_of(self, recording: Recording) -> list[Path]:
        return [self._folder / (recording.name + SUFFIXES[self._form])]

    def opened(self) -> AbstractContextManager[None]:
        return nullcontext()

    def add(self, recording: Recording, trajectories: Trajectories) -> None:
        trajectories.write(self.files_of(recording)[0], self._error_bars)
        if self._unlisted:
            write_text(self._folder / CHANNELS, channels_text(self._unlisted))
            self._unlisted = ()


class Table:
    """Labelled from the named tiers, or else from the phone tier if any recording has labels."""

    def __init__(self, path: Path, inversion: Inversion, tiers: Sequence[str]) -> None:
        if path.suffix.lower() in (*AUDIO_SUFFIXES, ".ark", ".scp", ".ssff", ".textgrid") or path.name == CHANNELS:
            raise AaitkError(f"{path} is no name for a table; give one, as in {option('table', 'frames.csv')}")
        if path.suffix.lower() in OTHER_TABLES:
            raise AaitkError(f"{path}: a table cannot be written as {path.suffix}; end its name in .csv or .parquet")
        self._path, self._error_bars, inputs = path, inversion.options.error_bars, inversion.recordings
        self._records: dict[str, Record] = {}
        self.label_files = [each.label_source.file for each in inputs if each.label_source]
        self._tiers: dict[str, str | None] = {tier: tier for tier in tiers}
        if self.label_files and not tiers:
            self._tiers = {DEFAULT_TIER: None}
        if self._tiers and (bare := [each for each in inputs if not each.has_labels]):
            logger.warning(
                "No TextGrid matches %d of the recordings, such as %s; they get no labels", len(bare), bare[0]
            )

    @contextmanager
    def opened(self) -> Iterator[None]:
        table = writing_table(self._path, nulls=False, time_places=4)
        with recording_origin(self._path, self._records), table as self._add:
            yield

    def add(self, recording: Recording, trajectories: Trajectories) -> None:
        labels = {name: _labels(recording, tier) if recording.has_labels else [] for name, tier in self._tiers.items()}
        names, values = trajectories.columns(self._error_bars)
        self._add(long_rows(recording.name, recording.talker, as_columns(trajectories.times, values, names), labels))
        self._records[recording.name] = trajectories.record(self._error_bars)


def _labels(recording: Recording, tier: str | None) -> list[Interval]:
    """An interview has `Anna - words` and `Bob - words`, which share the column `words`."""
    try:
        return recording.labels(tier, may_stop_early=True)
    except AaitkError:
        talkers = [
            each for each in recording.tiers(may_stop_early=True) if each.name.endswith(f" - {tier or 'phones'}")
        ]
        if not talkers:
            raise
        return [label for each in talkers for label in each.labels]
