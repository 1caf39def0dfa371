"""Stage 2: each set's acoustic features and targets, under `dump/`."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.config.design import Design
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.dsp.clock import FRAME_LENGTH
from aaitk.ema.mouth import TYPICAL, moments
from aaitk.ema.targets import make_targets, without_stretches
from aaitk.errors import AaitkError
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.features.level import speech_frames
from aaitk.inference.windows import heard
from aaitk.io.ark import ByteWriter, MatrixWriter
from aaitk.io.bundle import load_bundle, save_bundle
from aaitk.io.derived import build_once, is_built
from aaitk.io.table import read_table, write_table
from aaitk.lazy import LazySequence
from aaitk.pipeline.experiment import Dump, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.training.augmentation import Augmenter

FRONT_END_FILE = "front_end.safetensors"
TABLES = ("feats.scp", "encoded.scp", "utt2windows", "utt2sources", "utt2speech", "targets.scp", "utt2moments")


def _audio(data: DataDir, utterance: str) -> np.ndarray:
    waveform = data.audio(utterance)
    if len(waveform) < FRAME_LENGTH:
        raise AaitkError(f"the audio of {utterance} is shorter than one 25 ms frame; remove it from the data directory")
    return waveform


def _waveforms(data: DataDir, speaker: str) -> Sequence[np.ndarray]:
    return LazySequence(data.spk2utt[speaker], partial(_audio, data))


def window_key(utterance: str, start: int) -> str:
    """An encoder's output depends on its window, so each window of a long utterance has an entry."""
    return f"{utterance}@{start}" if start else utterance


def talker_finder(front_end: FrontEnd, data: DataDir) -> Callable[[str], Talker]:
    """A speaker who is not in the training set is enrolled from their audio in this set."""
    return cache(lambda speaker: front_end.speakers.get(speaker) or front_end.enrol(_waveforms(data, speaker)))


def fit_front_end(job: Job) -> None:
    experiment = job.experiment
    data = experiment.data(experiment.train_set)

    def build(folder: Path) -> None:
        front_end = FrontEnd.fit(experiment.system.features, {name: _waveforms(data, name) for name in data.spk2utt})
        if not experiment.system.targets.measured:
            front_end = front_end.with_one_speaker(TYPICAL)
        save_bundle(folder / FRONT_END_FILE, "front end", {"speakers": list(front_end.speakers)}, front_end.state())

    build_once(experiment.front_end_folder, build)


def load_front_end(experiment: Experiment) -> FrontEnd:
    folder = experiment.front_end_folder
    description, arrays = load_bundle(folder / FRONT_END_FILE, "front end", f"delete {folder} and run stage 2")
    return FrontEnd.from_state(experiment.system.features, description["speakers"], arrays)


def part_count(experiment: Experiment, nj: int, set_name: str | None = None) -> int:
    """How many parts the set is cut into; by default, the most that any set is."""
    names = [set_name] if set_name else [dump.set_name for dump in experiment.dumps]
    return min(nj, max(len(experiment.data(name).utterances) for name in names))


def folders(experiment: Experiment, dump: Dump) -> dict[str, Path]:
    """What a later stage will read, by the `PartWriter` method that makes it. Stage 7 starts from the audio."""
    wanted = {"targets": experiment.targets_folder(dump)}
    if dump.set_name in (experiment.train_set, experiment.valid_set):
        wanted["features"] = experiment.features_folder(dump)
    is_scored = dump == Dump(dump.set_name) and dump.set_name in experiment.scored_sets
    if is_scored or (experiment.system.targets.trim_silence and dump.set_name in experiment.sets):
        wanted["speech"] = experiment.speech_folder(dump)
    return wanted


def unfinished_parts(job: Job) -> list[tuple[Dump, str, Path]]:
    """Job n does the nth part of every set, so that an encoder is loaded once a job."""
    unfinished = []
    for dump in job.experiment.dumps:
        parts = part_count(job.experiment, job.resources.nj, dump.set_name)
        for kind, whole in folders(job.experiment, dump).items():
            folder = whole / f"part{job.part + 1}of{parts}"
            if job.part < parts and not is_built(whole) and not is_built(folder):
                unfinished.append((dump, kind, folder))
    return unfinished


def pieces(job: Job, dump: Dump, kind: str, part: Path) -> dict[Path, Sequence[str]]:
    """The folders in which a part's data lie, each with its utterances."""
    experiment, data = job.experiment, job.experiment.data(dump.set_name)
    if kind != "features" or not experiment.system.encoder:
        return {part: _utterances_of(job, data)}
    # An encoder's output is large and owes nothing to the training set, so folds share it speaker by speaker.
    parts = part_count(experiment, job.resources.nj, dump.set_name)
    groups = (
        [each for each in utterances if zlib.crc32(data.recording(each).encode()) % parts == job.part]
        for utterances in data.spk2utt.values()
    )
    return {experiment.features_folder(dump, data.subset(own)): own for own in groups if own}


def _utterances_of(job: Job, data: DataDir) -> list[str]:
    return data.split(job.resources.nj)[job.part].utterances


def dump_part(job: Job) -> None:
    writer = PartWriter(job)
    for dump, kind, folder in unfinished_parts(job):
        build_once(folder, partial(getattr(writer, kind), dump))


def join_parts(experiment: Experiment, nj: int) -> None:
    for dump in experiment.dumps:
        parts = part_count(experiment, nj, dump.set_name)
        for whole in folders(experiment, dump).values():
            build_once(whole, partial(_join, [whole / f"part{n + 1}of{parts}" for n in range(parts)]))


def _join(parts: Sequence[Path], whole: Path) -> None:
    for table in TABLES:
        if own := [part / table for part in parts if (part / table).exists()]:
            write_table(whole / table, {key: value for path in own for key, value in read_table(path).items()})


class PartWriter:
    def __init__(self, job: Job) -> None:
        self.job, self.experiment = job, job.experiment

    def features(self, dump: Dump, folder: Path) -> None:
        own = pieces(self.job, dump, "features", folder)
        if folder in own:
            self._write_features(dump, own[folder], folder)
        else:
            _join([build_once(place, partial(self._write_features, dump, own[place])) for place in own], folder)

    def _write_features(self, dump: Dump, utterances: Sequence[str], folder: Path) -> None:
        data, windows, sources = self.experiment.data(dump.set_name), defaultdict[str, list[int]](list), {}
        talker_of = talker_finder(self._front_end, data)
        with (
            ByteWriter.to_files(folder / "encoded.bin", folder / "encoded.scp")
            if self.experiment.caches_encoder
            else MatrixWriter.to_files(folder / "feats.ark", folder / "feats.scp")
        ) as writer:
            for utterance in utterances:
                speaker, edges = data.utt2spk[utterance], windows[utterance]
                if dump.augmentation.excerpts:  # their windows are laid end to end
                    cut = list(Augmenter(dump.augmentation, utterance).recordings(_audio(data, utterance)))
                    sources[utterance] = np.concatenate([each.sources for each in cut]).tolist()
                    recordings = [(each.waveform, self._front_end.speakers.get(speaker)) for each in cut]
                else:
                    talker = None if self.experiment.system.encoder else talker_of(speaker)
                    recordings = [(self._altered_audio(dump, utterance), talker)]
                for waveform, talker in recordings:
                    first = edges[-1] if edges else 0
                    for window, features in self._heard(waveform, talker):
                        writer.write(window_key(utterance, first + window.start), features)
                        edges += first + window.start, first + window.stop
        for name, table in (("utt2windows", windows), ("utt2sources", sources)):
            write_table(folder / name, {utterance: " ".join(map(str, row)) for utterance, row in table.items()})

    def _heard(self, waveform: np.ndarray, talker: Talker | None) -> Iterable[tuple[slice, np.ndarray]]:
        """Each stored window's frames, and its features."""
        if not self._design.encoder:  # systems with other windows share these features, and cut them as they read
            features = self._front_end(waveform, talker)
            return [(slice(0, len(features)), features)]
        windows, rows = heard(self._design, self._front_end, Audio.from_samples(waveform), None)
        return zip(windows, map(self._encode, rows), strict=True)

    def speech(self, dump: Dump, folder: Path) -> None:
        spans = {}
        for utterance in _utterances_of(self.job, self.experiment.data(dump.set_name)):
            is_speech = speech_frames(self._altered_audio(dump, utterance))
            speech = np.flatnonzero(is_speech)
            spans[utterance] = f"{speech[0]} {speech[-1] + 1}" if len(speech) else f"0 {len(is_speech)}"
        write_table(folder / "utt2speech", spans)

    def targets(self, dump: Dump, folder: Path) -> None:
        experiment, data, summaries = self.experiment, self.experiment.data(dump.set_name), {}
        with MatrixWriter.to_files(folder / "targets.ark", folder / "targets.scp") as writer:
            for utterance in _utterances_of(self.job, data):
                track = experiment.target_source.track(data, utterance)
                if experiment.is_masked(dump):
                    track = without_stretches(track, data.masked(utterance))
                targets = make_targets(
                    Augmenter(dump.augmentation, utterance).of_ema(track),
                    experiment.channels,
                    experiment.system.targets,
                    experiment.target_source.origin_at_incisors(data, data.utt2spk[utterance]),
                    stored_palate(data, data.utt2spk[utterance]),
                )
                if not len(targets):
                    raise AaitkError(f"the EMA of {utterance} is shorter than a frame; remove it from {data.where()}")
                writer.write(utterance, targets)
                summaries[utterance] = " ".join(map(repr, moments(targets).ravel().tolist()))
        write_table(folder / "utt2moments", summaries)

    def _altered_audio(self, dump: Dump, utterance: str) -> np.ndarray:
        return Augmenter(dump.augmentation, utterance).of_audio(_audio(self.experiment.data(dump.set_name), utterance))

    @cached_property
    def _design(self) -> Design:
        return self.experiment.design(self.experiment.system)

    @cached_property
    def _front_end(self) -> FrontEnd:
        return load_front_end(self.experiment)

    @cached_property
    def _encode(self) -> Callable[[np.ndarray], np.ndarray]:
        """The frames of a frozen encoder that the network reads. A tuned one runs in the trainer, on the samples."""
        settings, stride = self.experiment.system.encoder, self.experiment.system.network.stride
        if settings is None or not settings.frozen:
            return lambda rows: rows
        from aaitk.nn.encoders.encoder import Encoder  # torch takes seconds to import

        encoder = Encoder.pretrained(settings).to(self.job.resources.device).eval()
        return lambda rows: encoder.encode(rows)[::stride]
