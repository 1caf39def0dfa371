"""The recordings in whatever a user names. Every command finds, names and pairs them here, and writes its outputs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from aaitk.data.directory import EMA_TABLES, DataDir
from aaitk.data.finding import Finder, is_data_directory, label_holders, no_talker
from aaitk.data.matrices import MatrixLayout
from aaitk.data.name_table import TALKER, TRANSCRIPT
from aaitk.data.names import name_apart, paired, paired_by_origin, read_about
from aaitk.data.recording import Labels, Recording
from aaitk.data.visit import Visit, join_visits
from aaitk.ema.reader import EmaReader, files_read_for
from aaitk.errors import AaitkError, counted, examples, logger, naming
from aaitk.io.atomic import NoRoom
from aaitk.io.folders import as_path
from aaitk.io.kaldi_labels import read_ctm, without_word_positions
from aaitk.io.overwrite import Source, channel_sources, guarded, spare
from aaitk.io.streams import named_files
from aaitk.trajectories import Trajectories

FilePath = str | os.PathLike[str]
Given = FilePath | Iterable[FilePath] | Sequence[Recording] | DataDir | Trajectories | Mapping[str, Trajectories]
Need = Literal["audio", "trajectories"] | None
READ_TABLES = ("utt2spk", "wav.scp", "segments", "reco2audio_channel", "text", "phones.ctm", "utt2masked", *EMA_TABLES)
KINDS = {
    "audio": "audio files, such as .wav, .flac, .mp3, .m4a or .mp4",
    "trajectories": "EMA files or other trajectories, such as .pos, .mat, .tsv or .csv",
    None: "audio files or trajectories",
}


class NoRecordings(AaitkError):
    """There may still be recordings that lack what is needed."""


class RecordingSet(Sequence[Recording]):
    """The recordings in files, folders or data directories, found and named as by every command.

    Files with the same name and another ending are one recording: `take.wav`, `take.csv`, `take.TextGrid` and
    `take.txt`. It is a sequence, and `recordings["take"]` finds one by name. See docs/recordings.md.

    Args:
        paths: a file, a folder with its subfolders, a data directory or a wav.scp; or a list of these.
        needs: `"audio"` or `"trajectories"`, to keep only the recordings that have that.
        labels: a folder of TextGrids, a CTM file, or one recording's TextGrid. By default they lie beside it.
        talkers: a table of each recording's name and talker.
        talker: who spoke in all of them.
        transcripts: a table of each recording's name and words.
        audio: the folder that has the audio of these trajectories, if it does not lie beside them.
        channel: the audio channel, from 1. By default the one with the speech.
        ema: an EmaReader, for EMA files that do not say how to read them.
        leave_out: files or folders that are no recordings, such as a palate trace.
        matrices: a MatrixLayout, for another program's arrays.
    """

    def __init__(
        self,
        paths: Given,
        needs: Need = None,
        *,
        labels: FilePath | None = None,
        talkers: FilePath | None = None,
        talker: str | None = None,
        transcripts: FilePath | None = None,
        audio: FilePath | None = None,
        channel: int | None = None,
        ema: EmaReader | None = None,
        leave_out: Iterable[FilePath | None] = (),
        matrices: MatrixLayout | None = None,
    ) -> None:
        self.reader, self.channel = ema or EmaReader(), channel
        self._tables = [as_path(each) for each in (talkers, transcripts) if each]
        others = [*self._tables, *self.reader.files, *map(as_path, filter(None, leave_out))]
        found, self.paths = _found(paths, Finder(needs == "audio", matrices or MatrixLayout(), others))
        name_apart(found)
        self._recordings = self._with(needs, found)
        self._by_name = {each.name: each for each in self}
        if audio:
            self._hear(RecordingSet(audio, "audio"))
        named = read_about(as_path(talkers), self, TALKER) if talkers else {}
        texts = read_about(as_path(transcripts), self, TRANSCRIPT) if transcripts else {}
        for each in self:
            each.channel, each.text = each.channel or channel, texts.get(each) if transcripts else each.text
            if talkers or talker:
                each.talker = named.get(each) or talker or ""
                each.fault = "" if each.talker else no_talker(talkers, each.key)
        for each, own in (self.labels_in(as_path(labels)) if labels else {}).items():
            each.label_source = own
        self.visits: list[Visit] = join_visits(self, self.reader)
        spare(self.files())

    def __len__(self) -> int:
        return len(self._recordings)

    def __getitem__(self, index: int | str) -> Recording:  # type: ignore[override]
        return self._by_name[index] if isinstance(index, str) else self._recordings[index]

    def __repr__(self) -> str:
        return f"<aaitk set of {counted(len(self), 'recording')}: {examples(self._by_name)}>"

    def labels_in(self, source: Path) -> dict[Recording, Labels | None]:
        """Each recording's labels in a folder, a data directory, a CTM file, or one recording's own file."""
        if not source.exists():
            raise AaitkError(f"there is no file or folder {source}; check the name")
        source = source / "phones.ctm" if (source / "phones.ctm").is_file() and is_data_directory(source) else source
        if source.suffix.lower() == ".ctm" or source.name == "ctm":
            talkers = DataDir.load(source.parent).utt2spk if source.with_name("spk2utt").is_file() else {}
            held = []
            for key, own in read_ctm(source).items():
                held.append(Recording(key, talker=talkers.get(key, "")))
                held[-1].label_source = Labels(source, without_word_positions(own))
        elif source.is_dir():
            held = label_holders(source)
        elif len(self) > 1:
            raise AaitkError(f"{source} labels one recording, and there are {len(self)}; give a folder")
        else:
            return {self[0]: Labels(source)}
        pairs = paired_by_origin(self, held)
        for each, other in pairs.items():
            each.talker = each.talker or other.talker
        return {each: pairs[each].label_source if each in pairs else None for each in self}

    def files(self) -> Iterator[Path]:
        """All that may be read for their audio and trajectories."""
        yield from (*self.paths, *self._tables, *self.reader.files)
        for data in {each.data for each in self if each.data and each.data.path}:
            assert data.path
            yield from (data.path / name for name in READ_TABLES)
            yield from (file for each in data.tables.get("ema.scp", {}).values() for file in named_files(each))
        for each in self:
            yield from (*each.audio_files, *files_read_for([each.trajectory_file]), *filter(None, [each.archive]))

    @contextmanager
    def writing(
        self,
        command: str,
        outputs: Callable[[Recording], Iterable[Path]] = lambda _: (),
        *,
        shared: Iterable[Path | tuple[Path, Sequence[Source]] | None] = (),
        reads: Iterable[Source | None] = (),
        overwrite: bool = False,
    ) -> Iterator["Batch"]:
        """Guards each recording's `outputs`, and the `shared` ones that are made from them all.

        A protected file of one recording is left alone and named, and the batch has the rest. `reads` are the inputs
        other than `files`, such as a model, transcripts or labels.
        """
        shared = list(shared)
        chosen, own = channel_sources(self.channel), {each: list(outputs(each)) for each in self}
        every: Sequence[Source] = [*(each.place for each in self), *chosen]
        together = [(each, every) if isinstance(each, Path) else each for each in shared if each]
        apart: list[tuple[Path, Sequence[Source]]]
        apart = [(path, [each.source, *channel_sources(each.channel)]) for each in self for path in own[each]]
        may_keep = {path for path, _ in apart} if len(self) > 1 else ()
        with guarded(
            command, together + apart, reads=[*self.files(), *reads], overwrite=overwrite, may_keep=may_keep
        ) as guard:
            batch = Batch(len(self))
            for each in self:
                if kept := [f"{path} {guard.kept[path]}" for path in own[each] if path in guard.kept]:
                    batch.kept.add(each)
                    error = AaitkError(f"{kept[0]}, so it is left as it is; to have it made again, move it away")
                    batch.fail(each, error)
            feeds_shared = any(isinstance(each, Path) for each in shared)
            batch.recordings = [each for each in self if feeds_shared or each not in batch.kept]
            yield batch

    def _with(self, needs: Need, found: list[Recording]) -> list[Recording]:
        kept = [each for each in found if not needs or getattr(each, f"has_{needs}")]
        if not kept:
            where = self.paths[0] if self.paths else "what was given"
            remedy = "write its wav.scp" if Path(where, "utt2spk").exists() else "name the files themselves"
            raise NoRecordings(f"{where} holds no {KINDS[needs]}; {remedy}")
        if len(kept) < len(found):
            logger.warning("Passing over %s, which have no %s", examples({*map(str, set(found) - set(kept))}), needs)
        return kept

    def _hear(self, sounds: "RecordingSet") -> None:
        if not (pairs := paired(self, sounds).pairs):
            raise AaitkError(f"{sounds.paths[0]} has no audio with the recordings' names, such as {self[0].name}.wav")
        for each in self:
            each.audio_source = pairs[each].audio_source if each in pairs else None


@dataclass
class Batch:
    """What a command did with a set of recordings.

    Attributes:
        done: the names of those that were finished.
        failed: the names of the others, each with the cause.
    """

    total: int
    done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    recordings: list[Recording] = field(default_factory=list, repr=False)  # those to work on
    kept: set[Recording] = field(default_factory=set, repr=False)  # whose own outputs are not to be written
    _last: Exception | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{len(self.done)} of {counted(self.total, 'recording')}"

    @property
    def status(self) -> int:
        """For a command to exit with."""
        return int(bool(self.failed))

    @contextmanager
    def attempt(self, recording: Recording) -> Iterator[None]:
        """A failure in the block is named, and ends the command only if this is its one recording."""
        try:
            yield
        except NoRoom:
            raise
        except (AaitkError, OSError) as error:
            self.fail(recording, error)
        else:
            self.done += [recording.name] * (recording not in self.kept)

    def fail(self, recording: Recording, error: Exception) -> None:
        named = naming(recording, AaitkError(error))
        if self.total == 1:
            raise named from error
        self.failed[recording.name] = str(error)
        logger.error("%s", f"{recording}: likewise" if error is self._last else named)  # a visit's fault is told once
        self._last = error


def _found(given: Given, finder: Finder) -> tuple[list[Recording], list[Path]]:
    """With the paths that were given."""
    if isinstance(given, DataDir):
        return finder.in_directory(given), [given.path] if given.path else []
    if isinstance(given, Trajectories | Mapping):
        tracks = {"recording": given} if isinstance(given, Trajectories) else given
        if not all(isinstance(each, Trajectories) for each in tracks.values()):
            raise AaitkError("an array does not name its channels; give aaitk.Trajectories(values, channels, rate)")
        own = [Recording(str(key), read=partial(tracks.__getitem__, key), origin=tracks[key].origin) for key in tracks]
        return own, []
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if recordings := [copy(each) for each in listed if isinstance(each, Recording)]:
        return recordings, []
    paths = list(map(as_path, listed))
    if not any(map(Path.exists, paths)):
        raise AaitkError(f"there is no file or folder {paths[0]}; check the name" if paths else "no recording is named")
    return finder.find(paths), paths
