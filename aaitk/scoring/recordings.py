"""The recordings in whatever a user names, and which of two sides' recordings are the same."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

import numpy as np

from aaitk.config.ema_layout import EmaLayout
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.data.directory import DataDir
from aaitk.ema.finding import NoEmaFiles, ema_files_under
from aaitk.ema.reading import read_ema, regular_grid
from aaitk.errors import AaitkError, counted
from aaitk.inference.bulk.annotations import read_talkers
from aaitk.inference.bulk.inputs import Input, files_of, find_inputs, named_apart
from aaitk.inference.bulk.outputs import CHANNELS
from aaitk.io.ark import load_matrix, read_matrices
from aaitk.io.folders import files_under
from aaitk.io.long_table import is_long_table, read_long_table
from aaitk.io.overwrite import spare, was_written_by
from aaitk.io.streams import named_files
from aaitk.io.table import read_table
from aaitk.io.text import composed
from aaitk.io.trajectory_files import as_key
from aaitk.measures.positions import read_positions
from aaitk.scoring.matrices import MatrixLayout
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

Content = TypeVar("Content")
Other = TypeVar("Other")
Positions = str | os.PathLike[str] | DataDir | Trajectories | Mapping[str, Trajectories]
ERROR_BARS = "deviations.ark"  # beside stage 7's predictions


@dataclass(frozen=True, eq=False)
class Recording(Generic[Content]):
    """One recording's trajectories, audio or labels, read when they are wanted."""

    name: str
    read: Callable[[], Content]
    file: Path | None = None  # if it has one to itself
    talker: str = ""
    text: str = ""  # what tells its prompt from others
    synthetic: bool = False

    def __str__(self) -> str:
        return str(self.file or self.name)

    @property
    def spellings(self) -> list[str]:
        """The most telling first. A recipe's key is `<speaker>-<stem>`, and `invert` may write `<folder>-<stem>`."""
        if not self.file:
            return [_key(self.name)]
        owners = (self.talker, *(folder.name for folder in self.file.absolute().parents[:2]))
        return [*(_key(f"{owner}-{self.file.stem}") for owner in owners if owner), _key(self.file.stem)]

    @property
    def without_speaker(self) -> list[str]:
        name = _key(self.file.stem if self.file else self.name)
        bare = name.removeprefix(_key(f"{self.talker}-")) if self.talker else name.partition("-")[2]
        return [bare] if bare not in ("", name) else []


def _key(name: str) -> str:
    return as_key(composed(name)).replace("/", "-").casefold()


@dataclass
class Pairing(Generic[Content, Other]):
    pairs: dict[Recording[Content], Recording[Other]] = field(default_factory=dict)
    ambiguous: set[Recording[Content]] = field(default_factory=set)


def paired(ours: Sequence[Recording[Content]], theirs: Sequence[Recording[Other]]) -> Pairing[Content, Other]:
    """By a name that only one recording on each side has. At most one of the two may drop its speaker for that."""
    found: Pairing[Content, Other] = Pairing()
    owners = _owners([*ours, *theirs])
    our_owners, their_owners = ({name for each in side for name in owners[each]} for side in (ours, theirs))
    for our_names, their_names in (
        ("spellings", "spellings"),
        ("spellings", "without_speaker"),
        ("without_speaker", "spellings"),
    ):
        here, there = _index(ours, our_names), _index(theirs, their_names)
        taken = set(found.pairs.values())
        for recording in (each for each in ours if each not in found.pairs):
            for name in filter(there.__contains__, getattr(recording, our_names)):
                other, *more = there[name]
                # An owner that one of the two lacks, though other recordings on its side have it.
                own, others = owners[recording], owners[other]
                are_strangers = (own - others) & their_owners or (others - own) & our_owners
                if more or len(here[name]) > 1:
                    found.ambiguous.add(recording)
                elif other not in taken and not are_strangers:
                    found.pairs[recording] = other
                    taken.add(other)
                    break
    found.ambiguous -= found.pairs.keys()
    return found


def _owners(recordings: Sequence[Recording]) -> dict[Recording, set[str]]:
    """What may name each one's talker: the start of its name, and its nearest folders, unless all lie in them."""
    folders = {each: each.file.absolute().parents if each.file else () for each in recordings}
    common = set.intersection(*map(set, folders.values())) if folders else set()
    owners = {}
    for each, above in folders.items():
        start = _key(each.file.stem if each.file else each.name).split("-")[:-1][:1]
        names = each.talker, *start, *(folder.name for folder in above[:2] if folder not in common)
        owners[each] = {_key(name) for name in names if name}
    return owners


def _index(recordings: Iterable[Recording[Content]], kind: str) -> dict[str, list[Recording[Content]]]:
    index = defaultdict(list)
    for recording in recordings:
        for name in dict.fromkeys(getattr(recording, kind)):
            index[name].append(recording)
    return dict(index)


def with_talkers(recordings: Sequence[Recording[Content]], table: Path) -> list[Recording[Content]]:
    """`table` is as for `aaitk invert --utt2spk`."""
    inputs = [Input(each.file or "", each.file.stem if each.file else each.name, each.name) for each in recordings]
    talkers = read_talkers(table, inputs)
    return [replace(each, talker=talkers.get(own, each.talker)) for each, own in zip(recordings, inputs, strict=True)]


def as_data_directory(source: object) -> DataDir | None:
    if isinstance(source, str | os.PathLike):
        has_tables = Path(source, "utt2spk").is_file() and any(
            Path(source, n).is_file() for n in ("ema.scp", "wav.scp")
        )
        return DataDir.load(Path(source)) if has_tables else None
    return source if isinstance(source, DataDir) else None


def utterances(data: DataDir, read: Callable[[str], Content]) -> list[Recording[Content]]:
    texts = data.prompts()
    return [
        Recording(key, partial(read, key), None, talker, texts.get(key, ""), data.corpus(talker).synthetic)
        for key, talker in sorted(data.utt2spk.items())
    ]


def audio_in(source: Positions) -> list[Recording[np.ndarray]]:
    """Each reads as (samples,) at 16 kHz."""
    if data := as_data_directory(source):
        spare(file for entry in data.tables.get("wav.scp", {}).values() for file in named_files(entry))
        return utterances(data, data.audio)
    if not isinstance(source, str | os.PathLike):
        raise AaitkError("a model needs audio; give a folder or a data directory, or say where it is with `audio`")
    inputs = find_inputs([_existing(source)])
    spare(file for each in inputs for file in files_of(each.source))
    files = [
        each.source if isinstance(each.source, Path) and each.source.stem == each.stem else None for each in inputs
    ]
    return [Recording(each.name, partial(_samples, each), file) for each, file in zip(inputs, files, strict=True)]


def _samples(recording: Input) -> np.ndarray:
    return recording.open(quiet=True).whole()


def tracks_in(source: Positions, layout: MatrixLayout) -> list[Recording[Trajectories]]:
    """None, in a folder or a data directory of audio alone."""
    if isinstance(source, Trajectories):
        source = {"recording": source}
    if isinstance(source, Mapping):
        if not all(isinstance(each, Trajectories) for each in source.values()):
            raise AaitkError("an array does not name its channels; give aaitk.Trajectories(values, channels, rate)")
        return [Recording(str(name), partial(source.__getitem__, name)) for name in source]
    if (data := as_data_directory(source)) and "ema.scp" in data.tables:
        spare(file for entry in data.tables["ema.scp"].values() for file in named_files(entry))
        return utterances(data, data.ema)  # as in stage 8, a mask hides nothing from a score
    if isinstance(source, DataDir):
        return []
    path = _existing(source)
    files = _files_under(path) if path.is_dir() else [path]
    spare(files)
    shared = [file for file in files if file.suffix.lower() in (".ark", ".scp") or is_long_table(file)]
    found = _own_files([file for file in files if file not in shared], layout)
    tables = [file for file in shared if is_long_table(file)]
    found += [each for file in shared if file not in tables for each in _entries(file, layout)]
    known = {_key(name) for each in found for name in (each.name, *each.spellings[-1:])}
    # `invert` may have written a table of the same recordings too.
    return found + [each for file in tables for each in _entries(file, layout) if _key(each.name) not in known]


def _existing(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise AaitkError(f"cannot score a {type(source).__name__}; give a path, or a dict of Trajectories by name")
    if not Path(source).exists():
        raise AaitkError(f"there is no file or folder {source}; check the name")
    return Path(source)


def _files_under(folder: Path) -> list[Path]:
    files = []
    with suppress(NoEmaFiles):
        files += ema_files_under(folder, lambda file: was_written_by("convert", file))
    files += files_under(folder, [".npz", ".npy", ".sound", ".ark", ".parquet"])
    by_name: dict[Path, Path] = {}
    for file in files:
        if not file.name.endswith((ERROR_BARS, CHANNELS)) and not was_written_by("measure", file):
            first = by_name.setdefault(file.with_suffix(""), file)
            if first != file:
                logger.info("Passing over %s: %s has its name, and is read instead", file, first.name)
    return sorted(by_name.values())


def _own_files(files: Sequence[Path], layout: MatrixLayout) -> list[Recording[Trajectories]]:
    recordings, by_corpus = [], defaultdict[str, int](int)
    for each, file in zip(named_apart([Input(file, file.stem, file.stem) for file in files]), files, strict=True):
        corpus, talker = _corpus_of(file)
        read = partial(_read, file, layout, getattr(corpus, "LAYOUT", None))
        recordings.append(Recording(f"{talker}-{file.stem}" if talker else each.name, read, file, talker))
        if corpus:
            by_corpus[corpus.CORPUS.name] += 1
    for name, count in by_corpus.items():
        logger.info("Taking %s for the corpus %s, by name", counted(count, "file"), name)
    return recordings


def _corpus_of(file: Path) -> tuple[ModuleType | None, str]:
    """The corpus that names its files like this one, and the speaker that the name gives."""
    for corpus, pattern in _file_names():
        if match := pattern.fullmatch(file.name):
            return corpus, match[1]
    return None, ""


@cache
def _file_names() -> list[tuple[ModuleType, re.Pattern[str]]]:
    """Of the corpora whose files' own names begin with the speaker."""
    names = []
    for corpus in map(corpus_module, corpus_names()):
        folders, _, name = getattr(corpus, "RECORDINGS", "").rpartition("/")
        if "(" in name and not set(folders) & set("(["):
            names.append((corpus, re.compile(name)))
    return names


def _read(file: Path, layout: MatrixLayout, of_corpus: EmaLayout | None) -> Trajectories:
    """A corpus's layout, or the user's rate, serves only a file that does not say how to read it."""
    if file.suffix.lower() == ".npy":
        return layout.read_npy(file)
    if file.suffix.lower() == ".sound":
        return layout.read_sound(file)
    try:
        return read_positions(file)
    except AaitkError:
        if of_corpus:
            return read_ema(file, of_corpus)
        if layout.rate and file.suffix.lower() == ".csv":
            with suppress(AaitkError):
                untimed = read_ema(file, EmaLayout(rate=layout.rate, unit="mm", forward="x", up="y"))
                return replace(untimed, start=layout.start)
        if layout.channels and file.suffix.lower() in (".csv", ".tsv", ".txt"):
            with suppress(AaitkError):
                return layout.read_numbers(file)
        raise


def _entries(file: Path, layout: MatrixLayout) -> Iterator[Recording[Trajectories]]:
    """Of a file that holds many recordings."""

    def timed(times: np.ndarray, values: np.ndarray, channels: tuple[str, ...]) -> Trajectories:
        values, start, rate = regular_grid(file, times, values)
        return Trajectories(values, channels, rate, start=start)

    def located(location: str) -> Trajectories:
        return layout.track(file, load_matrix(location))

    if file.suffix.lower() == ".scp":
        table = read_table(file)
        spare(each for location in table.values() for each in named_files(location))
        return (Recording(key, partial(located, location)) for key, location in table.items())
    if file.suffix.lower() == ".ark":
        matrices = read_matrices(f"ark:{file.absolute()}")
        return (Recording(key, partial(layout.track, file, matrix)) for key, matrix in matrices)
    return (Recording(name, partial(timed, *own), talker=talker) for name, talker, own in read_long_table(file))
