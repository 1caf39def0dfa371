"""From the files, folders, data directories and wav.scp tables that a user names to recordings, each named apart."""

import logging
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from aaitk.audio.reading import AUDIO_SUFFIXES, WavEntry
from aaitk.audio.recording import begins_like_a_recording
from aaitk.audio.speech import Audio
from aaitk.data.directory import DataDir
from aaitk.data.validate import examples
from aaitk.errors import AaitkError
from aaitk.io.folders import all_files, files_under
from aaitk.io.streams import named_files
from aaitk.io.table import read_table
from aaitk.io.trajectory_files import as_key

logger = logging.getLogger(__name__)

HEADERLESS_SUFFIXES = (".raw", ".pcm", ".ul", ".ulaw", ".alaw")
_cutting = Lock()  # segments share the recordings that are held in memory


@dataclass(frozen=True)
class Input:
    source: Path | str  # a whole file, or else the value in wav.scp
    stem: str  # of the file, or the entry's key
    name: str  # of its outputs: the stem, unless another input has that too
    channel: int | None = None  # from reco2audio_channel, or else as the user chose for all
    segment_of: DataDir | None = field(default=None, repr=False)  # whose `segments` lists the stem
    directory: Path | None = None  # the data directory whose utterance it is, which may give its talker and its text

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else self.stem

    @property
    def key(self) -> str:
        return as_key(self.name)

    @property
    def name_with_folder(self) -> str:
        """Also the key that a recipe gives a file in its speaker's folder."""
        return f"{self.source.absolute().parent.name}-{self.stem}" if isinstance(self.source, Path) else self.name

    def open(self, quiet: bool = False) -> Audio:
        if self.segment_of:
            with _cutting:
                return Audio.from_samples(self.segment_of.audio(self.stem, self.channel), str(self))
        source = self.source if isinstance(self.source, Path) else WavEntry(self.source)
        return Audio.from_file(source, self.channel, str(self), quiet)


def files_of(source: Path | str) -> list[Path]:
    """Those that an input's audio is read from, as far as a command shows them."""
    return [source] if isinstance(source, Path) else named_files(source)


def find_inputs(paths: Iterable[Path], channel: int | None = None) -> list[Input]:
    """In the order given. A recording that is named twice counts once. `channel` counts unless a table gives one."""
    found = {
        (each.stem, os.path.realpath(each.source) if isinstance(each.source, Path) else each.source): each
        for path in paths
        for each in _expand(path)
    }
    return named_apart([replace(each, channel=each.channel or channel) for each in found.values()])


def _expand(path: Path) -> Iterator[Input]:
    if path.suffix.lower() == ".scp":
        return _listed(path)
    if _is_data_directory(path):
        return _utterances(path)
    return (Input(file, file.stem, file.stem) for file in (_recordings_under(path) if path.is_dir() else [path]))


def _is_data_directory(path: Path) -> bool:
    """A wav.scp alone does not make one of a folder of recordings."""
    return (path / "wav.scp").is_file() and (
        any((path / name).is_file() for name in ("utt2spk", "segments")) or not files_under(path, AUDIO_SUFFIXES)
    )


def _utterances(folder: Path) -> Iterator[Input]:
    """As in Kaldi, a recording that `segments` does not cut is no utterance, unless utt2spk says that it is."""
    logger.info("Reading %s as a Kaldi data directory", folder)
    talkers = read_table(folder / "utt2spk") if (folder / "utt2spk").is_file() else {}
    inputs = [replace(each, directory=folder) for each in _listed(folder / "wav.scp", only_whole=talkers)]
    if unheard := talkers.keys() - {each.stem for each in inputs}:
        logger.warning("Passing over %s of %s: neither segments nor wav.scp gives audio", examples(unheard), folder)
    return iter(inputs)


def _recordings_under(folder: Path) -> list[Path]:
    recordings, files = [], all_files(folder)
    for file in files:
        is_audio = file.suffix.lower() in AUDIO_SUFFIXES
        if is_audio and file.name[0] != ".":
            recordings.append(file)
        elif file.suffix.lower() in HEADERLESS_SUFFIXES:
            logger.warning("%s is passed over: it has no header to give its rate; convert it to wav", file)
        elif file.is_symlink() and not file.exists():
            logger.warning("%s is passed over: it is a link that leads nowhere", file)
        elif begins_like_a_recording(file):
            cause = "it is hidden" if is_audio else "its name does not end like a recording's"
            logger.warning("%s is passed over: %s; to have it read, name the file itself", file, cause)
    stems = {file.stem for file in recordings}
    recordings = sorted(recordings + _mview_files(file for file in files if file.stem not in stems))
    if not recordings:
        remedy = "write its wav.scp" if (folder / "utt2spk").exists() else "name the files themselves"
        raise AaitkError(f"{folder} holds no audio files, such as .wav, .flac, .mp3, .m4a or .mp4; {remedy}")
    return recordings


def _mview_files(files: Iterable[Path]) -> list[Path]:
    """Those that hold audio. If some do, the other MATLAB files may be damaged recordings."""
    if not (matlab := {file for file in files if file.suffix.lower() == ".mat" and file.name[0] != "."}):
        return []
    from aaitk.audio.mview import with_audio

    heard = list(with_audio(matlab))
    if heard and (others := {str(file) for file in matlab.difference(heard)}):
        logger.warning("Passing over %s: no MVIEW audio can be read there", examples(others))
    return heard


def _listed(path: Path, only_whole: Container[str] | None = None) -> Iterator[Input]:
    """The segments in a `segments` file beside the table; and whole, all or some of the recordings that have none."""
    if not (wav_scp := read_table(path)):
        raise AaitkError(f"{path} is empty; give it a line `key file` for each recording")
    segments = read_table(path.with_name("segments")) if path.with_name("segments").is_file() else {}
    data = DataDir.of_audio(wav_scp, segments, path.parent)
    # A table of another name may hold only some of the folder's recordings.
    recordings = {key: own for key in segments if (own := data.recording(key)) in wav_scp or path.name == "wav.scp"}
    for key, recording in recordings.items():
        yield Input(wav_scp.get(recording, ""), key, key.replace("/", "-"), segment_of=data)
    uncut = wav_scp.keys() - recordings.values()
    if recordings and only_whole is not None and (unwanted := {key for key in uncut if key not in only_whole}):
        logger.warning("Passing over %s: %s has no line to cut it", examples(unwanted), data.where("segments"))
        uncut -= unwanted
    if recordings:
        whole = f"; it has no line for {examples(uncut)}, taken whole" if uncut else ""
        logger.info("Following %s, so times count from each segment's start%s", data.where("segments"), whole)
    for key in filter(uncut.__contains__, wav_scp):
        entry = WavEntry(wav_scp[key])
        yield Input(
            Path(entry.value) if entry.is_file else entry.value, key, key.replace("/", "-"), data.audio_channel(key)
        )


def named_apart(inputs: list[Input]) -> list[Input]:
    """A shared name becomes `<folder>-<stem>`; if that is shared too, it is numbered."""

    def identity(name: str) -> str:
        return as_key(name).casefold()  # some file systems ignore case

    counts = Counter(identity(each.name) for each in inputs)
    taken = {name for name, count in counts.items() if count == 1}
    named, numbers = [], Counter[str]()
    for each in inputs:
        name = each.name
        if counts[identity(name)] > 1:
            name = base = each.name_with_folder
            while identity(name) in taken:
                numbers[base] += 1
                name = f"{base}-{numbers[base] + 1}"
            taken.add(identity(name))
        named.append(replace(each, name=name))
    return named
