"""Stage 2: each set's acoustic features and EMA targets, as arks under `dump/`."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.data.lazy import LazySequence
from aaitk.dsp.clock import FRAME_LENGTH
from aaitk.ema.mouth import Mouth, moments
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.errors import AaitkError
from aaitk.features.front_end import MfccFrontEnd
from aaitk.features.level import speech_frames
from aaitk.io.ark import MatrixWriter, load_matrix
from aaitk.io.atomic import write_text
from aaitk.io.bundle import load_bundle, save_bundle
from aaitk.io.derived import build_once, is_built
from aaitk.io.table import read_table, write_table
from aaitk.io.text import read_text
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.jobs import Job

FRONT_END_FILE = "front_end.safetensors"
FEATURE_TABLES = ("feats.scp", "utt2speech")
TARGET_TABLES = ("targets.scp", "utt2moments")


def _audio(data: DataDir, utterance: str) -> np.ndarray:
    waveform = data.audio(utterance)
    if len(waveform) < FRAME_LENGTH:
        raise AaitkError(f"the audio of {utterance} is shorter than one 25 ms frame; remove it from the data directory")
    return waveform


def _waveforms(data: DataDir, speaker: str) -> Sequence[np.ndarray]:
    return LazySequence(data.spk2utt[speaker], partial(_audio, data))


def fit_front_end(job: Job) -> None:
    experiment = job.experiment
    data = experiment.data(experiment.train_set)

    def build(folder: Path) -> None:
        front_end = MfccFrontEnd.fit(
            experiment.system.features, {name: _waveforms(data, name) for name in data.spk2utt}
        )
        save_bundle(folder / FRONT_END_FILE, "front end", {"speakers": list(front_end.speakers)}, front_end.state())

    build_once(experiment.front_end_folder, build)


def load_front_end(experiment: Experiment) -> MfccFrontEnd:
    folder = experiment.front_end_folder
    description, arrays = load_bundle(folder / FRONT_END_FILE, "front end", f"delete {folder} and run stage 2")
    return MfccFrontEnd.from_state(experiment.system.features, description["speakers"], arrays)


def part_count(experiment: Experiment, set_name: str, nj: int) -> int:
    return min(nj, len(experiment.data(set_name).utterances))


def unfinished_folders(job: Job) -> dict[str, Path]:
    """The folders of this part's features and targets that are still to be made."""
    experiment, name = job.experiment, job.set_name
    wholes = {"targets": experiment.targets_folder(name)}
    if name in experiment.sets:
        wholes["features"] = experiment.features_folder(name)
    part = f"part{job.part + 1}of{part_count(experiment, name, job.resources.nj)}"
    return {kind: whole / part for kind, whole in wholes.items() if not is_built(whole) and not is_built(whole / part)}


def dump_part(job: Job) -> None:
    data = job.experiment.data(job.set_name)
    parts = part_count(job.experiment, job.set_name, job.resources.nj)
    count = len(data.utterances)
    utterances = data.utterances[job.part * count // parts : (job.part + 1) * count // parts]
    writers = {"features": _write_features, "targets": _write_targets}
    for kind, folder in unfinished_folders(job).items():
        build_once(folder, partial(writers[kind], job, utterances))


def _write_features(job: Job, utterances: Sequence[str], folder: Path) -> None:
    data, front_end = job.experiment.data(job.set_name), load_front_end(job.experiment)
    talkers, spans = dict(front_end.speakers), {}
    with MatrixWriter.to_files(folder / "feats.ark", folder / "feats.scp") as writer:
        for utterance in utterances:
            speaker = data.utt2spk[utterance]
            if speaker not in talkers:
                talkers[speaker] = front_end.enrol(_waveforms(data, speaker))
            waveform = _audio(data, utterance)
            features = front_end(waveform, talkers[speaker])
            writer.write(utterance, features)
            speech = np.flatnonzero(speech_frames(waveform))
            spans[utterance] = f"{speech[0]} {speech[-1] + 1}" if len(speech) else f"0 {len(features)}"
    write_table(folder / "utt2speech", spans)


def _write_targets(job: Job, utterances: Sequence[str], folder: Path) -> None:
    experiment, data, summaries = job.experiment, job.experiment.data(job.set_name), {}
    with MatrixWriter.to_files(folder / "targets.ark", folder / "targets.scp") as writer:
        for utterance in utterances:
            targets = make_targets(
                data.ema(utterance),
                experiment.channels,
                experiment.system.targets,
                data.corpus(data.utt2spk[utterance]).origin_at_incisors,
                # What the quality check dislikes is kept out of training, never out of a score.
                data.masked(utterance) if job.set_name == experiment.train_set else (),
            )
            if not len(targets):
                raise AaitkError(f"the EMA of {utterance} is shorter than one frame; remove it from the data directory")
            writer.write(utterance, targets)
            summaries[utterance] = " ".join(map(repr, moments(targets).ravel().tolist()))
    write_table(folder / "utt2moments", summaries)


def join_parts(experiment: Experiment, set_name: str, nj: int) -> None:
    parts = part_count(experiment, set_name, nj)

    def join(tables: Sequence[str], whole: Path) -> None:
        for table in tables:
            write_text(whole / table, "".join(read_text(whole / f"part{n + 1}of{parts}" / table) for n in range(parts)))

    build_once(experiment.targets_folder(set_name), partial(join, TARGET_TABLES))
    if set_name in experiment.sets:
        build_once(experiment.features_folder(set_name), partial(join, FEATURE_TABLES))


class DumpedSet:
    """Reads back what stage 2 wrote for one set."""

    def __init__(self, experiment: Experiment, name: str) -> None:
        self.experiment, self.name, self.data = experiment, name, experiment.data(name)

    def features(self, utterance: str) -> np.ndarray:
        """(frames, dim)"""
        return load_matrix(self._feature_locations[utterance])

    def targets(self, utterance: str, frames: int) -> np.ndarray:
        """(frames, channels) mm, NaN where masked, and in the silence at the ends if the recipe trims it."""
        targets = fit_to_frames(load_matrix(self._target_locations[utterance]), frames)
        if self.experiment.system.targets.trim_silence:
            speech = self.speech[utterance]
            targets[: speech.start] = targets[speech.stop :] = np.nan
        return targets

    @cached_property
    def speech(self) -> dict[str, slice]:
        """The frames from each utterance's first speech to its last."""
        table = read_table(self.experiment.features_folder(self.name) / "utt2speech")
        return {utterance: slice(*map(int, span.split())) for utterance, span in table.items()}

    @cached_property
    def moments(self) -> dict[str, np.ndarray]:
        table = read_table(self.experiment.targets_folder(self.name) / "utt2moments")
        return {utterance: np.array(row.split(), dtype=float).reshape(3, -1) for utterance, row in table.items()}

    @cached_property
    def mouths(self) -> dict[str, Mouth]:
        """Each speaker's mouth, as this set measures it."""
        groups = self.data.spk2utt.items()
        return {speaker: Mouth.from_moments(self.moments[each] for each in own) for speaker, own in groups}

    @cached_property
    def _feature_locations(self) -> dict[str, str]:
        return read_table(self.experiment.features_folder(self.name) / "feats.scp")

    @cached_property
    def _target_locations(self) -> dict[str, str]:
        return read_table(self.experiment.targets_folder(self.name) / "targets.scp")
