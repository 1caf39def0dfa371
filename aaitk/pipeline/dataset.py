"""One set's features and targets, read back from stage 2's archives."""

from functools import cached_property

import numpy as np

from aaitk.config.design import Design
from aaitk.config.system import Augmentation
from aaitk.ema.mouth import TYPICAL, Mouth
from aaitk.ema.targets import fit_to_frames
from aaitk.inference.windows import Windows
from aaitk.io.ark import load_bytes, load_matrix
from aaitk.io.table import read_table
from aaitk.pipeline.dump import window_key
from aaitk.pipeline.experiment import Dump, Experiment
from aaitk.training.excerpts import following


class Dataset:
    def __init__(self, experiment: Experiment, name: str, augmentation: Augmentation | None = None) -> None:
        self.experiment, self.name, self.data = experiment, name, experiment.data(name)
        self.dump = Dump(name, augmentation or Augmentation())

    def frames(self, utterance: str) -> int:
        return self._stored_windows[utterance][-1].stop

    def windows(self, utterance: str, system: Design) -> list[slice]:
        """The frames of each window in which `system` hears the utterance."""
        if system.encoder or self.dump.augmentation.excerpts:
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
        targets = fit_to_frames(load_matrix(self._target_locations[utterance]), frames)
        if self.experiment.system.targets.trim_silence:
            speech = self.speech[utterance]
            targets[: speech.start] = targets[speech.stop :] = np.nan
        return targets

    def targets_heard_with(self, utterance: str, window: slice) -> np.ndarray:
        """Those of the frames of `features`."""
        if not self.dump.augmentation.excerpts:
            return self.targets(utterance, self.frames(utterance))[window]
        sources = np.array(self._sources[utterance].split()[window], int)
        return following(load_matrix(self._target_locations[utterance]), sources)

    @cached_property
    def speech(self) -> dict[str, slice]:
        """The frames from each utterance's first speech to its last."""
        table = read_table(self.experiment.speech_folder(self.dump) / "utt2speech")
        return {utterance: slice(*map(int, span.split())) for utterance, span in table.items()}

    @cached_property
    def moments(self) -> dict[str, np.ndarray]:
        table = read_table(self.experiment.targets_folder(self.dump) / "utt2moments")
        return {utterance: np.array(row.split(), dtype=float).reshape(3, -1) for utterance, row in table.items()}

    @cached_property
    def mouths(self) -> dict[str, Mouth]:
        """Each speaker's mouth, as this set measures it. Targets that are not measured have only the typical one."""
        if not self.experiment.system.targets.measured:
            return {TYPICAL: Mouth.from_moments(self.moments.values())}
        groups = self.data.spk2utt.items()
        return {speaker: Mouth.from_moments(self.moments[each] for each in own) for speaker, own in groups}

    def _load(self, utterance: str, window: slice) -> np.ndarray:
        location = self._feature_locations[window_key(utterance, window.start)]
        if not self.experiment.caches_encoder:
            return load_matrix(location)
        # The frames that a stride passes over were not stored. Copies stand in for them, which no network reads.
        return load_bytes(location).repeat(self.experiment.system.network.stride, axis=0)[: window.stop - window.start]

    @cached_property
    def _stored_windows(self) -> dict[str, list[slice]]:
        table = read_table(self.experiment.features_folder(self.dump) / "utt2windows")
        edges = {utterance: list(map(int, row.split())) for utterance, row in table.items()}
        return {utterance: list(map(slice, own[::2], own[1::2])) for utterance, own in edges.items()}

    @cached_property
    def _sources(self) -> dict[str, str]:
        return read_table(self.experiment.features_folder(self.dump) / "utt2sources")

    @cached_property
    def _feature_locations(self) -> dict[str, str]:
        table = "encoded.scp" if self.experiment.caches_encoder else "feats.scp"
        return read_table(self.experiment.features_folder(self.dump) / table)

    @cached_property
    def _target_locations(self) -> dict[str, str]:
        return read_table(self.experiment.targets_folder(self.dump) / "targets.scp")
