"""What a user says about the recordings: who spoke, what they said, and their TextGrids."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.data.name_table import TALKER, TRANSCRIPT, read_by_name
from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.bulk.inputs import Input
from aaitk.inference.model import Model
from aaitk.io.folders import files_under
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.label_formats import SUFFIXES, holds_labels, label_files_among
from aaitk.io.table import read_table
from aaitk.io.text import composed, fold, read_text
from aaitk.io.textgrid import read_tier
from aaitk.io.trajectory_files import as_key

Value = TypeVar("Value")


def _key(name: str) -> str:
    """As a Kaldi table has it, with `_` for spaces."""
    return as_key(composed(name))


def _keys(recording: Input) -> list[str]:
    """What it may be listed under, the most telling first. A recipe's key is `<the speaker's folder>-<stem>`."""
    folders = recording.source.absolute().parents if isinstance(recording.source, Path) else ()
    within = (f"{folder.name}-{recording.stem}" for folder in folders if folder.name)
    return list(dict.fromkeys(map(_key, (recording.name, *within, recording.stem))))


def _look_up(recording: Input, table: Mapping[str, Value]) -> Value | None:
    return next((table[key] for key in _keys(recording) if key in table), None)


def _read_about(path: Path, inputs: Sequence[Input], headings: Sequence[str]) -> dict[Input, str]:
    """What the table says of these recordings."""
    in_recipe = _recipe_keys(path, inputs)
    keys = {each: [*_keys(each), *in_recipe.get(each, ())] for each in inputs}
    spellings: dict[str, list[str]] = {key: [] for own in keys.values() for key in own}
    for each in inputs:
        if isinstance(source := each.source, Path):
            spellings[_key(each.stem)].append(source.name)
            parts = source.absolute().parts
            spellings[_key(each.name)] += [Path(*parts[first:]).as_posix() for first in range(len(parts) - 1)]
    table = read_by_name(path, spellings, headings)
    return {each: table[found[0]] for each, own in keys.items() if (found := [key for key in own if key in table])}


def _recipe_keys(table: Path, inputs: Sequence[Input]) -> dict[Input, list[str]]:
    """Where the table is a data directory's: `<speaker>-<stem>` for files whose folders do not name their speaker."""
    utt2spk = table.with_name("utt2spk")
    if not (utt2spk.is_file() and table.with_name("spk2utt").is_file()):
        return {}
    by_stem = defaultdict(list)
    speakers = {_key(utterance): _key(speaker) for utterance, speaker in read_table(utt2spk).items()}
    for utterance, speaker in speakers.items():
        by_stem[utterance.removeprefix(f"{speaker}-")].append(utterance)
    # Speakers often read the same list, so a stem tells only where one utterance and one file have it.
    files, names = Counter(_key(each.stem) for each in inputs), set(speakers.values())
    return {
        each: by_stem[stem]
        for each in inputs
        if files[stem := _key(each.stem)] == len(by_stem[stem]) == 1
        and not any(key.removesuffix(f"-{stem}") in names for key in _keys(each)[1:])
    }


def read_talkers(path: Path, inputs: Sequence[Input]) -> dict[Input, str]:
    table = _read_about(path, inputs, TALKER)
    first_spellings: dict[str, str] = {}
    for name in table.values():
        if (first := first_spellings.setdefault(fold(name).rstrip("."), name)) != name:
            raise AaitkError(
                f"{path} has the talkers {first} and {name}, which differ only in letter case or form; "
                "spell them alike if they are one person, or else rename one"
            )
    return table


def _read_own(inputs: Sequence[Input], name: str) -> tuple[dict[Path | None, Path], dict[Input, str]]:
    """Each data directory's table of that name, and what the tables say. As in Kaldi, keys are matched exactly."""
    folders = {each.directory for each in inputs}
    paths: dict[Path | None, Path] = {each: each / name for each in folders if each and (each / name).is_file()}
    tables = {folder: read_table(path) for folder, path in paths.items()}
    values = ((each, tables.get(each.directory, {}).get(each.stem)) for each in inputs)
    return paths, {each: composed(value) for each, value in values if value is not None}


class Talkers:
    """A training speaker, unknown talkers grouped by a table or a data directory, or each recording on its own."""

    def __init__(self, model: Model, inputs: Sequence[Input], speaker: str | None, utt2spk: Path | None) -> None:
        self._model, self._speaker, self._path = model, speaker, utt2spk
        self._own_paths, self._table = _read_own(() if speaker or utt2spk else inputs, "utt2spk")
        if utt2spk:
            self._table = read_talkers(utt2spk, inputs)
        self._groups = defaultdict(list)
        for each in sorted(inputs, key=lambda each: each.name):
            self._groups[self._table.get(each)].append(each)
        self._enrolled: dict[str, Talker] = {}

    def name_of(self, recording: Input) -> str:
        """Empty if there is none."""
        return self._speaker or self._table.get(recording, "")

    def of(self, recording: Input) -> str | Talker | None:
        """What `Model.invert` takes as `speaker`."""
        if not (path := self._path or self._own_paths.get(recording.directory)):
            return self._speaker
        if not (name := self._table.get(recording)):
            raise AaitkError(f"{path} gives it no talker; add the line `{recording.key} TALKER`")
        if name not in self._enrolled:
            self._enrolled[name] = self._model.enrol_from(self._groups[name], self._sample)
        return self._enrolled[name]

    def recordings(self, name: str) -> Sequence[Input]:
        """Those from which an unknown talker is enrolled."""
        return self._groups.get(name, ())

    def _sample(self, recording: Input) -> np.ndarray:
        try:
            return recording.open(quiet=True).sample
        except AaitkError:
            return np.empty(0, np.float32)  # it is named when its own turn comes


class TextGrids:
    """Finds a recording's TextGrid, or what stands in for one: under `folder`, or without one, beside the audio."""

    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise AaitkError(f"there is no folder {folder}; give the one that holds the TextGrids")
        self._folder, self._beside = folder, cache(_files_by_stem)

    def of(self, recording: Input) -> Path | None:
        source, stem = recording.source, _key(recording.stem)
        if not self._folder:
            beside = self._beside(source.parent).get(composed(source.stem), []) if isinstance(source, Path) else []
            return next(iter(label_files_among(beside)), None)
        found = _look_up(recording, self._by_stem) or []
        if isinstance(source, Path):
            found = found or self._by_stem.get(_key(source.stem), [])
            if len(found) > 1 or (recording.name != recording.stem and found == self._by_stem.get(stem)):
                # The stem is shared, so only the name of a folder can tell whose TextGrid is whose.
                found = [path for path in found if _key(path.parent.name) == _key(source.absolute().parent.name)]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem: dict[str, list[Path]] = {}
        for path in label_files_among(files_under(self._folder, SUFFIXES)) if self._folder else []:
            by_stem.setdefault(_key(path.stem), []).append(path)
        return by_stem


def _files_by_stem(folder: Path) -> dict[str, list[Path]]:
    by_stem = defaultdict(list)
    for path in folder.glob("*.*"):
        by_stem[composed(path.stem)].append(path)
    return by_stem


class Transcripts:
    """One for all, or from a table; or else from a data directory's `text`, or a .txt or .lab beside the audio."""

    def __init__(self, inputs: Sequence[Input], transcript: str | None, table: Path | None) -> None:
        self._table = table
        self._own_paths, self._texts = _read_own(() if transcript is not None or table else inputs, "text")
        if table:
            self._texts = _read_about(table, inputs, TRANSCRIPT)
        elif transcript is not None:
            self._texts = dict.fromkeys(inputs, transcript)
        in_folder = cache(_files_by_stem)
        self._beside = {
            each: [
                path
                for path in sorted(in_folder(each.source.parent).get(composed(each.source.stem), []), reverse=True)
                if path.suffix.lower() in (".txt", ".lab") and not holds_labels(path)
            ]
            for each in inputs
            if isinstance(each.source, Path) and not table and each not in self._texts
        }

    def files(self) -> list[Path | None]:
        return [self._table, *self._own_paths.values(), *(path for paths in self._beside.values() for path in paths)]

    def of(self, recording: Input) -> str:
        if recording in self._texts:
            return self._texts[recording]
        if beside := self._beside.get(recording):
            return read_text(beside[0])
        if table := self._table or self._own_paths.get(recording.directory):
            raise AaitkError(f"{table} has nothing for {recording.key}; add it under that name")
        saving = f"save it as {recording.source.stem}.txt beside it, or " if isinstance(recording.source, Path) else ""
        raise AaitkError(f"there is no transcript; {saving}give --transcripts FILE")


class Phones:
    """Timed phones, from a transcript, a table of them, a CTM file, TextGrids, or else a data directory's `text`."""

    def __init__(
        self,
        model: Model,
        inputs: Sequence[Input],
        transcript: str | None,
        transcripts: Path | None,
        alignment: Path | None,
        tier: str | None = None,
        tier_hints: Sequence[str] = (),
    ) -> None:
        is_told = transcript is not None or transcripts or alignment
        self._own_paths, self._texts = _read_own(() if is_told else inputs, "text")
        if not (is_told or self._own_paths):
            raise AaitkError(
                "this model must be told what was said; give --transcript TEXT, --transcripts FILE or --alignment FILE"
            )
        self._model, self._transcript, self._path = model, transcript, transcripts or alignment
        if transcripts:
            self._texts = _read_about(transcripts, inputs, TRANSCRIPT)
        self._textgrid = alignment if alignment and alignment.suffix.lower() in SUFFIXES else None
        self._textgrids = TextGrids(alignment) if alignment and alignment.is_dir() else None
        self._tier, self._tier_hints = tier, tier_hints
        timed = read_ctm(alignment) if alignment and not (self._textgrid or self._textgrids) else {}
        self._timed = {_key(key): intervals for key, intervals in timed.items()}
        self.is_for_one_recording = transcript is not None or self._textgrid is not None

    def source(self, recording: Input) -> str | Path | list[Interval] | None:
        """Its transcript, its TextGrid, or its lines of the CTM file."""
        if (text := self._transcript if self._transcript is not None else self._texts.get(recording)) is not None:
            return text
        textgrid = self._textgrid or (self._textgrids.of(recording) if self._textgrids else None)
        return textgrid or _look_up(recording, self._timed)

    def of(self, recording: Input, audio: Audio) -> list[Interval]:
        from aaitk.data.labels import checked  # most runs have no labels, and start sooner without it

        source = self.source(recording)
        if isinstance(source, str):
            return self._model.align(audio.whole(), source)
        if isinstance(source, Path):
            return checked(source, read_tier(source, self._tier, self._tier_hints), audio.frames)
        if source:
            return checked(self._path, source, audio.frames)
        if not (path := self._path or self._own_paths.get(recording.directory)):
            raise AaitkError("no data directory's `text` says what was said in it; give --transcripts FILE")
        raise AaitkError(f"{path} has nothing for {recording.key}; add it under that name")
