"""What the trainer reads: a system's streams for each utterance, from the dump and the labels."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from aaitk.align.phone_set import PhoneSet
from aaitk.config.system import System
from aaitk.data.lazy import LazySequence
from aaitk.dsp.mlpg import with_dynamics
from aaitk.ema.mouth import Mouth
from aaitk.ema.tract_variables import unit_of
from aaitk.errors import AaitkError
from aaitk.inference.card import ModelCard, Source
from aaitk.inference.model import Model
from aaitk.pipeline.dump import DumpedSet, load_front_end
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.labels import load_aligner, load_labels, transcribed
from aaitk.training.batches import Example
from aaitk.training.units import Units

logger = logging.getLogger(__name__)


class TrainingData:
    def __init__(self, experiment: Experiment, system: System) -> None:
        self.experiment, self.system = experiment, system
        self.train = DumpedSet(experiment, experiment.train_set)
        self.labels = load_labels(experiment) if system.needs_alignment else {}
        self.phone_set = self.units = None
        if system.needs_alignment:
            labelled = transcribed(self.train.data.utterances, self.labels, self.train.name)
            self.phone_set = PhoneSet.from_labels(self.labels[utterance] for utterance in labelled)
        loss = (system.classifier or system).loss
        if loss.type == "ctc":
            text = self.train.data.tables.get("text", {})
            self.units = Units([text[u] for u in transcribed(self.train.data.utterances, text, "train")], loss.units)

    def untrained_model(self) -> Model:
        """The model with all but its weights."""
        data, channels, measured = self.train.data, self.experiment.channels, self.train.mouths
        unmeasured = np.isnan([mouth.mean for mouth in measured.values()]).all(axis=0)
        if unmeasured.any():
            raise AaitkError(
                f"{self.train.name} has no usable {channels[unmeasured.argmax()]}; leave it out of targets.sensors"
            )
        average = Mouth.average(list(measured.values()))
        front_end = load_front_end(self.experiment)
        counts = Counter(data.corpus(speaker)[:3] for speaker in data.utt2spk.values())
        card = ModelCard(
            system=self.system,
            channels=channels,
            units=tuple(map(unit_of, channels)),
            speakers=tuple(front_end.speakers),
            trained_on=tuple(
                Source(corpus=corpus, language=language, synthetic=synthetic, utterances=count)
                for (corpus, language, synthetic), count in sorted(counts.items())
            ),
            phones=tuple(self.phone_set.phones) if self.phone_set else (),
            ctc_units=len(self.units) if self.units else 0,
        )
        mouths = {speaker: mouth.filled_from(average) for speaker, mouth in measured.items()}
        aligner = load_aligner(self.experiment) if self.system.needs_transcripts else None
        return Model(card, front_end, mouths, weights={}, aligner=aligner)

    def examples(self, set_name: str) -> Sequence[Example]:
        dumped = self.train if set_name == self.train.name else DumpedSet(self.experiment, set_name)
        utterances, loss, text = dumped.data.utterances, self.system.loss, dumped.data.tables.get("text", {})
        if self.system.reads_phones or loss.type == "ctc":
            utterances = transcribed(utterances, text if loss.type == "ctc" else self.labels, set_name)
        # A validation speaker who is not in the training set is z-scored in their own mouth.
        mouths = dumped.mouths | self.train.mouths

        def read(utterance: str) -> Example:
            features = dumped.features(utterance)
            example = {"features": features}
            if not loss.classifies:
                z = mouths[dumped.data.utt2spk[utterance]].to_z(dumped.targets(utterance, len(features)))
                example["targets"] = with_dynamics(z) if loss.type == "mdn" else z
            if self.system.reads_phones and self.phone_set:
                try:
                    example["phones"] = self.phone_set.frame_ids(self.labels[utterance], len(features))
                except AaitkError as error:
                    raise AaitkError(f"{utterance}: {error}") from error
            if loss.type == "ctc" and self.units:
                example["units"] = self.units.encode(text[utterance])
                example["unit_count"] = np.array([len(example["units"])])
            return example

        logger.info("%s: %d utterances", set_name, len(utterances))
        return LazySequence(utterances, read)
