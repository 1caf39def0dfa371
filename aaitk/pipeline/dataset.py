"""One set, or an altered copy of it: where stage 2 stores its features and targets, and reading them back."""

from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from aaitk.config.design import Design
from aaitk.config.system import Augmentation
from aaitk.data.directory import DataDir
from aaitk.ema.mouth import TYPICAL, Mouth
from aaitk.ema.targets import fit_to_frames
from aaitk.errors import AaitkError, logger
from aaitk.inference.windows import Windows
from aaitk.io.ark import load_bytes, load_matrix
from aaitk.io.source_code import VERSIONS
from aaitk.io.table import read_table
from aaitk.pipeline.experiment import AUDIO_TABLES, Experiment, key_of, targets_code
from aaitk.training.excerpts import following

TARGET_TABLES = ("ema.scp", "utt2ema_rate", "utt2ema_channels", "utt2spk", "spk2corpus", "spk2palate", "utt2masked")


class Dataset:
    def __init__(self, experiment: Experiment, name: str, augmentation: Augmentation | None = None) -> None:
        self.experiment, self.name, self.data = experiment, name, experiment.data(name)
        self.augmentation, self.table = augmentation or Augmentation(), cache(read_table)
        self.predicted_scp = experiment.folder / name / "predicted.scp"  # of stage 7
        # Whether the features are a frozen encoder's output, which is stored at one byte a value.
        self.is_encoded = bool(experiment.system.encoder and experiment.system.encoder.frozen)

    @cached_property
    def features_folder(self) -> Path:
        return self.experiment.work_dir / "dump" / f"features-{self.features_key()}"

    def features_key(self, part: DataDir | None = None) -> str:
        """Of the whole set, or of a `part` that other sets may have too."""
        source, work_dir = self.experiment.features_source, self.experiment.work_dir
        audio = part.fingerprint(*AUDIO_TABLES) if part else self.experiment.data_key(self.name, AUDIO_TABLES)
        return key_of(VERSIONS["features"], self.augmentation, source, audio, str(work_dir))

    @cached_property
    def speech_folder(self) -> Path:
        key = key_of(VERSIONS["features"], self.augmentation, self.experiment.data_key(self.name, AUDIO_TABLES))
        return self.experiment.work_dir / "dump" / f"speech-{key}"

    @cached_property
    def targets_folder(self) -> Path:
        experiment, system, made_from = self.experiment, self.experiment.system, []
        if not system.targets.measured:
            labels = experiment.labels_folder.name if system.needs_alignment else ""
            made_from = [experiment.target_source.key, experiment.data_key(self.name, AUDIO_TABLES), labels]
        inputs = experiment.channels, experiment.data_key(self.name, TARGET_TABLES), made_from
        key = key_of(targets_code(system), system.targets, self.augmentation, *inputs, str(experiment.work_dir))
        return experiment.work_dir / "dump" / f"targets-{key}"

    def transcribed(self, known: Collection[str]) -> list[str]:
        """Those utterances that a phone system can use."""
        if not (kept := [utterance for utterance in self.data.utterances if utterance in known]):
            remedy = "add them, or choose an acoustic system"
            raise AaitkError(f"no utterance of {self.name} has a transcript or labels; {remedy}")
        if skipped := (total := len(self.data.utterances)) - len(kept):
            logger.info("%s: skipping %d of %d utterances, which have no transcript", self.name, skipped, total)
        return kept

    def frames(self, utterance: str) -> int:
        return self._stored_windows[utterance][-1].stop

    def windows(self, utterance: str, system: Design) -> list[slice]:
        """The frames of each window in which `system` hears the utterance."""
        if system.encoder or self.augmentation.excerpts:
            return self._stored_windows[utterance]
        return Windows.of(system).covering(self.frames(utterance))

    def features(self, utterance: str, window: slice | None = None) -> np.ndarray:
        """(frames, dim) of one of `windows`, or of the whole utterance, over which an encoder's are joined."""
        stored = self._stored_windows[utterance]
        if len(stored) == 1:
            return self._load(utterance, stored[0])[window or slice(None)]
        if window:
            return self._load(utterance, window)
        windows = Windows.of(self.experiment.design(self.experiment.system))
        return windows.join(stored, ({"features": self.features(utterance, each)} for each in stored))["features"]

    def targets(self, utterance: str, frames: int) -> np.ndarray:
        """(frames, channels) mm, NaN where masked, and in the silence at the ends if the recipe trims it."""
        targets = fit_to_frames(self._stored_targets(utterance), frames)
        if self.experiment.system.targets.trim_silence:
            speech = self.speech[utterance]
            targets[: speech.start] = targets[speech.stop :] = np.nan
        return targets

    def targets_heard_with(self, utterance: str, window: slice) -> np.ndarray:
        """Those of the frames of `features`."""
        if not self.augmentation.excerpts:
            return self.targets(utterance, self.frames(utterance))[window]
        sources = np.array(self.table(self.features_folder / "utt2sources")[utterance].split()[window], int)
        return following(self._stored_targets(utterance), sources)

    @cached_property
    def speech(self) -> dict[str, slice]:
        """The frames from each utterance's first speech to its last."""
        table = read_table(self.speech_folder / "utt2speech")
        return {utterance: slice(*map(int, span.split())) for utterance, span in table.items()}

    @cached_property
    def moments(self) -> dict[str, np.ndarray]:
        table = read_table(self.targets_folder / "utt2moments")
        return {utterance: np.array(row.split(), dtype=float).reshape(3, -1) for utterance, row in table.items()}

    @cached_property
    def mouths(self) -> dict[str, Mouth]:
        """Each speaker's mouth, as this set measures it. Targets that are not measured have only the typical one."""
        if not self.experiment.system.targets.measured:
            return {TYPICAL: Mouth.from_moments(self.moments.values())}
        groups = self.data.spk2utt.items()
        return {speaker: Mouth.from_moments(self.moments[each] for each in own) for speaker, own in groups}

    def _stored_targets(self, utterance: str) -> np.ndarray:
        return load_matrix(self.table(self.targets_folder / "targets.scp")[utterance])

    def _load(self, utterance: str, window: slice) -> np.ndarray:
        key, system = window_key(utterance, window.start), self.experiment.system
        if not self.is_encoded:
            return load_matrix(self.table(self.features_folder / "feats.scp")[key])
        # The frames that a stride passes over were not stored. Copies stand in for them, which no network reads.
        stored = load_bytes(self.table(self.features_folder / "encoded.scp")[key])
        return stored.repeat(system.network.stride, axis=0)[: window.stop - window.start]

    @cached_property
    def _stored_windows(self) -> dict[str, list[slice]]:
        table = read_table(self.features_folder / "utt2windows")
        edges = {utterance: list(map(int, row.split())) for utterance, row in table.items()}
        return {utterance: list(map(slice, own[::2], own[1::2])) for utterance, own in edges.items()}


def window_key(utterance: str, start: int) -> str:
    """An encoder's output depends on its window, so each window of a long utterance has an entry."""
    return f"{utterance}@{start}" if start else utterance


def dumped_sets(experiment: Experiment) -> list[Dataset]:
    """All that stage 2 writes. It passes over held-out sets that do not exist; a stage that needs one says so."""
    train, names = experiment.train_set, experiment.sets_with_targets
    present = [Dataset(experiment, name) for name in names if name == train or experiment.has_set(name)]
    return present + [Dataset(experiment, train, augmentation) for augmentation in experiment.system.augment]
