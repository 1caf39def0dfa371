"""Predictions and measurements in the same millimetres."""

from functools import cached_property

import numpy as np

from aaitk.ema.mouth import Mouth
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.ark import load_matrix
from aaitk.io.table import read_table
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.predictions import predictions_table
from aaitk.scoring import protocols
from aaitk.scoring.metrics import Z_90
from aaitk.scoring.summary import Seen, how_seen


def strict_protocol(dataset: Dataset, model: Model) -> protocols.Protocol:
    enrolment = dataset.experiment.enrolment_set(dataset.name)
    known = (Dataset(dataset.experiment, enrolment).mouths if enrolment else {}) | model.mouths
    if not dataset.experiment.system.targets.measured:
        known = dict.fromkeys(dataset.data.spk2utt, model.mouth(AVERAGE))
    return protocols.strict(dataset.data.spk2utt, dataset.moments, known, model.mouth(AVERAGE), model.card.channels)


def seen_in_training(dataset: Dataset) -> tuple[Seen, Seen]:
    """Whether the set's speakers were, and whether its texts were. A person's other visit counts as seen."""
    both = dataset.data, dataset.experiment.data(dataset.experiment.train_set)
    people = (set(map(data.person, data.spk2utt)) for data in both)
    texts = ({*(dict.fromkeys(data.utterances, "") | data.prompts()).values()} for data in both)
    return how_seen(*people), how_seen(*texts)


class ScoredSet:
    """One set's predictions beside its measurements."""

    def __init__(self, experiment: Experiment, model: Model, name: str) -> None:
        self.model, self.dataset = model, Dataset(experiment, name)
        self.locations = read_table(predictions_table(experiment, name))
        self.strict = strict_protocol(self.dataset, model)

    def pair(self, utterance: str, protocol: protocols.Protocol) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and measured (frames, channels) mm."""
        z = self._predicted_in(utterance).to_z(load_matrix(self.locations[utterance]))
        frames = self.dataset.speech[utterance] if protocol.trims_silence else slice(None)
        return protocol.mouths[utterance].to_mm(z)[frames], self.dataset.targets(utterance, len(z))[frames]

    def deviations(self, utterance: str) -> np.ndarray | None:
        """(frames, channels) mm under the strict protocol, where the model has error bars."""
        if not self.model.card.deviation_scales:
            return None
        rescale = self.strict.mouths[utterance].scale / self._predicted_in(utterance).scale
        return load_matrix(self._deviation_locations[utterance]) * rescale

    def coverage(self) -> float | None:
        """The share of measured values that lie inside the 90% intervals."""
        inside = known = 0
        for utterance in filter(self.strict.mouths.__contains__, self.locations):
            if (deviations := self.deviations(utterance)) is None:
                return None
            errors = np.abs(np.subtract(*self.pair(utterance, self.strict)))
            inside += (errors <= Z_90 * deviations).sum()
            known += np.isfinite(errors + deviations).sum()  # a borrowed channel has no bars
        return float(inside / known)

    @cached_property
    def _deviation_locations(self) -> dict[str, str]:
        return read_table(predictions_table(self.dataset.experiment, self.dataset.name).with_stem("deviations"))

    def _predicted_in(self, utterance: str) -> Mouth:
        speaker = self.dataset.data.utt2spk[utterance]
        return self.model.mouth(speaker if speaker in self.model.mouths else AVERAGE)
