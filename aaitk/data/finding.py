"""From the files, folders, data directories and tables that a user names to the recordings in them."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path

from aaitk.audio.reading import AUDIO_SUFFIXES, WavEntry, duration
from aaitk.audio.recording import begins_like_a_recording
from aaitk.data.directory import DataDir
from aaitk.data.file_kinds import TABLE_SUFFIXES, holds_many, holds_positions, rank
from aaitk.data.matrices import MatrixLayout
from aaitk.data.names import grouped, name_apart, owning_folders, paired, paired_by_origin
from aaitk.data.recording import ALIGNED, SAME_LENGTH_S, TRANSCRIPT_SUFFIXES, Recording
from aaitk.errors import AaitkError, examples, logger
from aaitk.io.atomic import is_special
from aaitk.io.folders import all_files, files_under
from aaitk.io.mview import with_audio
from aaitk.io.origin import ENDING, MEASURED, Record, read_records, record_file
from aaitk.io.ssff import is_sensor_file
from aaitk.io.table import read_table
from aaitk.io.text import composed

HEADERLESS_SUFFIXES = (".raw", ".pcm", ".ul", ".ulaw", ".alaw")


def is_data_directory(path: Path) -> bool:
    """A wav.scp alone does not make one of a folder of recordings."""
    audio, ema, speakers, cuts = ((path / name).is_file() for name in ("wav.scp", "ema.scp", "utt2spk", "segments"))
    return (speakers and (audio or ema)) or (audio and (cuts or not files_under(path, AUDIO_SUFFIXES)))


def no_talker(table: object, key: str) -> str:
    return f"{table} gives it no talker; add the line `{key} TALKER`"


class Finder:
    """With `audio_alone`, no trajectories are looked for. The files to `leave_out` are no recordings."""

    def __init__(self, audio_alone: bool, matrices: MatrixLayout, leave_out: Iterable[Path]) -> None:
        self._audio_alone, self._matrices = audio_alone, matrices
        self._left_out = {Path(os.path.realpath(each)) for each in leave_out}
        self._listing = cache(lambda folder: grouped(sorted(folder.glob("[!.]*.*")), _stem))

    def find(self, paths: Sequence[Path]) -> list[Recording]:
        """In the order given. A recording that is named twice counts once."""
        found: dict[object, Recording] = {}
        for each in (recording for path in paths for recording in self._expand(path)):
            each.beside = each.beside or (self._beside(each.file) if each.file else ())
            source = each.source
            found.setdefault((each.stem, os.path.realpath(source) if isinstance(source, Path) else source), each)
        heard = {each.audio_source for each in found.values() if each.has_trajectories} - {None}
        return _with_outputs(
            [each for each in found.values() if each.has_trajectories or each.audio_source not in heard]
        )

    def _expand(self, path: Path) -> Iterable[Recording]:
        if path.is_dir():
            return self.in_directory(path) if is_data_directory(path) else self._in_folder(path)
        is_script = path.suffix.lower() == ".scp"
        if not self._audio_alone and (holds_many(path) or (is_script and _lists_matrices(path))):
            return self._in(path)
        return _listed(path) if is_script else self._named(path)

    def in_directory(self, folder: Path | DataDir) -> list[Recording]:
        """As in Kaldi, a recording that `segments` does not cut is no utterance, unless utt2spk says that it is."""
        if isinstance(folder, Path):
            logger.info("Reading %s as a Kaldi data directory", folder)
            if not (folder / "utt2spk").is_file():
                return list(_listed(folder / "wav.scp", ()))
        data = DataDir.load(folder) if isinstance(folder, Path) else folder
        heard = _entries(data, data.utt2spk) if "wav.scp" in data.tables else ()
        found = {each.stem: each for each in heard}
        for key in data.utterances if "ema.scp" in data.tables and not self._audio_alone else ():
            each = found.setdefault(key, Recording(key, home=data.path, data=data))
            each.read, each.origin = partial(data.ema, key), MEASURED
        if unheard := data.utt2spk.keys() - found.keys():
            logger.warning("Passing over %s of %s: neither segments nor wav.scp gives audio", examples(unheard), folder)
        for key, each in found.items():
            each.talker, each.text = composed(data.utt2spk.get(key, "")), data.tables.get("text", {}).get(key)
            each.fault = "" if each.talker else no_talker(data.where("utt2spk"), key)
        return list(found.values())

    def _beside(self, file: Path) -> list[Path]:
        return self._listing(file.parent).get(_stem(file), [])

    def _named(self, file: Path) -> Iterator[Recording]:
        """A file of no known kind is tried as audio and as trajectories, so that reading it names the fault."""
        suffix, beside = file.suffix.lower(), self._beside(file)
        if suffix in TRANSCRIPT_SUFFIXES and (self._audio_alone or suffix not in TABLE_SUFFIXES):
            raise AaitkError(f"{file} is not audio; name only the recordings or their folder, and it will be found")
        recording = Recording(file.stem, file, home=file.parent, audio_source=file)
        if not (self._audio_alone or suffix in AUDIO_SUFFIXES or is_special(file) or begins_like_a_recording(file)):
            is_unknown = suffix not in TABLE_SUFFIXES and not holds_positions(file)
            recording.audio_source = next(iter(_sounds(beside) or [*with_audio([file])]), file if is_unknown else None)
            self._give(recording, file)
        yield recording

    def _in_folder(self, folder: Path) -> list[Recording]:
        top = folder.resolve()
        left_out = [folder / each.relative_to(top) for each in self._left_out if top in each.parents]
        files = [file for file in all_files(folder) if not any(map(file.is_relative_to, left_out)) and _is_usable(file)]
        many = [] if self._audio_alone else list(filter(holds_many, files))
        groups = grouped(files, lambda file: (*owning_folders(file, folder), _stem(file)))
        found = [each for group in groups.values() for each in self._of_one_stem(group)]
        found.sort(key=lambda each: each.file or Path())
        for each in found:
            each.home = folder
        for file in sorted(many, key=lambda file: file.suffix != ".ark"):
            # `invert` may have written a table or an archive of the same predictions too.
            entries = self._in(file)
            builds = {each.origin.build for each in entries}
            copies = paired(entries, [each for each in found if each.has_trajectories and each.origin.build in builds])
            found += [each for each in entries if each not in copies.pairs]
        return found

    def _in(self, file: Path) -> list[Recording]:
        entries = self._matrices.entries(file)
        for each in entries:
            each.beside = self._listing(file.parent).get(composed(each.stem), [])
        return entries

    def _of_one_stem(self, files: list[Path]) -> Iterator[Recording]:
        """They are one recording, also in folders such as wav/ and pos/, unless two folders have the same part."""
        sounds = _sounds(files)
        maybe = (file for file in files if file.suffix.lower() == ".mat" or not self._audio_alone)
        tracks = sorted((file for file in maybe if file not in sounds and holds_positions(file)), key=rank)
        if any(len({file.parent for file in part}) > 1 for part in (sounds, tracks)):
            for folder in dict.fromkeys(file.parent for file in files):
                yield from self._of_one_stem([file for file in files if file.parent == folder])
            return
        sounds = _without_copies(sounds) or [*with_audio(tracks)][:1]
        tracks = [] if self._audio_alone else _without_converted(tracks)
        for sound, track in zip_longest(sounds, tracks):
            recording = Recording((sound or track).stem, sound or track, beside=files, audio_source=sound)
            yield self._give(recording, track) if track else recording

    def _give(self, recording: Recording, file: Path) -> Recording:
        recording.trajectory_file = file
        if record_file(file).is_file():
            recording.is_output = not recording.has_audio
            with suppress(AaitkError):  # reading the trajectories will name the fault
                recording.origin = read_records(file).get("", Record()).origin
        else:
            recording.read = self._matrices.reader(file)
        return recording


def label_holders(source: Path) -> list[Recording]:
    """Stand-ins for a folder's recordings. One with no labels is among them, so that it gets no other's."""
    files = (file for file in all_files(source) if file.name[0] != ".")
    groups = grouped(files, lambda file: file.parent / f"{_stem(file)}.TextGrid")
    holders = [
        Recording(at.stem, at, home=source, beside=own, audio_source=next(iter(_sounds(own)), None))
        for at, own in groups.items()
    ]
    name_apart(holders := [each for each in holders if each.has_audio or each.has_labels])
    return holders


def _with_outputs(recordings: list[Recording]) -> list[Recording]:
    """What aaitk wrote elsewhere joins the recording it came from. If that has trajectories, they share labels."""
    originals, joined = [each for each in recordings if not each.is_output], set()
    outputs = [each for each in recordings if each.is_output and originals]
    for output, original in paired_by_origin(outputs, originals).items():
        output.beside = [*output.beside, *original.beside]
        output.audio_source = None if original.is_segment else original.audio_source
        if not original.has_trajectories:
            original.trajectory_file, original.archive = output.trajectory_file, output.archive
            original.read, original.origin, original.beside = output.read, output.origin, output.beside
            joined.add(output)
    return [each for each in recordings if each not in joined]


def _stem(file: Path) -> str:
    return composed(file.stem).removesuffix(ALIGNED if file.suffix.lower() == ".textgrid" else "")


def _sounds(files: Iterable[Path]) -> list[Path]:
    """The best format first."""
    sounds = (file for file in files if file.suffix.lower() in AUDIO_SUFFIXES)
    return sorted(sounds, key=lambda file: AUDIO_SUFFIXES.index(file.suffix.lower()))


def _is_usable(file: Path) -> bool:
    """Says so if a recording is passed over."""
    is_audio, is_hidden, cause = file.suffix.lower() in AUDIO_SUFFIXES, file.name[0] == ".", ""
    if file.suffix == ".mp4" and not is_hidden and file.is_file():
        from aaitk.audio.media import is_our_video  # FFmpeg's libraries take a while to load

        return not is_our_video(file)
    if is_audio and not is_hidden:
        return True
    if file.suffix.lower() in HEADERLESS_SUFFIXES:
        cause = "it has no header to give its rate; convert it to wav"
    elif file.is_symlink() and not file.exists():
        cause = "it is a link that leads nowhere"
    elif not file.name.endswith(ENDING) and begins_like_a_recording(file):
        cause = "it is hidden" if is_audio else "its name does not end like a recording's"
        cause += "; to have it read, name the file itself"
    if cause:
        logger.warning("%s is passed over: %s", file, cause)
    return not (cause or is_hidden)


def _without_copies(sounds: list[Path]) -> list[Path]:
    """A video or an MP3 with the name and the length of a wav is the same recording."""
    kept = sounds[:1]
    for file in sounds[1:]:
        with suppress(AaitkError, OSError):  # it is named when its own turn comes
            if file.stem == kept[0].stem and abs(duration(file) - duration(kept[0])) < SAME_LENGTH_S:
                logger.info("Passing over %s: %s has its name and length, and is read instead", file, kept[0].name)
                continue
        kept.append(file)
    return kept


def _without_converted(tracks: list[Path]) -> list[Path]:
    """Two files of a device are two recordings. Any other file with their name is a copy, or one of EMU's sensors."""
    kept = tracks[:1]
    for file in tracks[1:]:
        with suppress(AaitkError, OSError):
            if is_sensor_file(file) and is_sensor_file(kept[0]):
                continue
        if rank(file) == rank(kept[0]) and not record_file(file).is_file():
            kept.append(file)
        else:
            logger.info("Passing over %s: %s has its name, and is read instead", file, kept[0].name)
    return kept


def _lists_matrices(script: Path) -> bool:
    return script.with_suffix(".ark").is_file() or any(".ark:" in each for each in [*read_table(script).values()][:1])


def _listed(script: Path, only_whole: Collection[str] | None = None) -> Iterator[Recording]:
    """The entries of a wav.scp, cut by any `segments` beside it."""
    if not (wav_scp := read_table(script)):
        raise AaitkError(f"{script} is empty; give it a line `key file` for each recording")
    cuts = read_table(script.with_name("segments")) if script.with_name("segments").is_file() else {}
    # A table of another name may hold only some of the folder's recordings.
    cuts = {key: cut for key, cut in cuts.items() if script.name == "wav.scp" or (cut.split() or [""])[0] in wav_scp}
    for each in _entries(DataDir.of_audio(wav_scp, cuts or None, script.parent), only_whole):
        each.home = script
        yield each


def _entries(data: DataDir, only_whole: Collection[str] | None) -> Iterator[Recording]:
    """The segments; and whole, all or some of the recordings that have none."""
    wav_scp, cuts = data.tables["wav.scp"], {key: data.recording(key) for key in data.tables.get("segments", ())}
    for key, whole in cuts.items():
        yield Recording(key, home=data.path, data=data, audio_source=wav_scp.get(whole, ""), is_segment=True)
    uncut = wav_scp.keys() - cuts.values()
    if cuts and only_whole is not None and (unwanted := uncut - {*only_whole}):
        logger.warning("Passing over %s: %s has no line to cut it", examples(unwanted), data.where("segments"))
        uncut -= unwanted
    if cuts:
        whole = f"; it has no line for {examples(uncut)}, taken whole" if uncut else ""
        logger.info("Following %s, so times count from each segment's start%s", data.where("segments"), whole)
    for key in filter(uncut.__contains__, wav_scp):
        file = Path(wav_scp[key]) if WavEntry(wav_scp[key]).is_file else None
        source, channel = file or wav_scp[key], data.audio_channel(key)
        yield Recording(key, file, home=data.path, data=data, audio_source=source, channel=channel)
