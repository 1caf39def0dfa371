"""What the trainer reads: a system's streams for each window of each utterance, from the dump and the labels."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch

from aaitk.align.phone_set import PhoneSet
from aaitk.config.system import Augmentation, System
from aaitk.dsp.dynamics import with_dynamics
from aaitk.ema.mouth import TYPICAL, completed
from aaitk.errors import AaitkError, about, counted, logger
from aaitk.inference.card import ModelCard, Source
from aaitk.inference.model import TrainedModel
from aaitk.lazy import LazySequence
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.dump import load_front_end
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.labelling import load_aligner
from aaitk.training.augmentation import Augmenter
from aaitk.training.batches import Example, load_batches, ordered_batches
from aaitk.training.tasks import ctc_units
from aaitk.trajectories import unit_of

UNKNOWN_TALKER = np.array([0])
RECALLED_AT_ONCE = 8  # utterances


class TrainingData:
    def __init__(self, experiment: Experiment, system: System) -> None:
        self.experiment, self.system, self.design = experiment, system, experiment.design(system)
        self.train = Dataset(experiment, experiment.train_set)
        self.phone_set = self.units = None
        if system.models_phones:
            labelled = self.train.transcribed(experiment.phones)
            self.phone_set = PhoneSet.from_labels(experiment.phones[utterance] for utterance in labelled)
        if (loss := (system.classifier or system).loss).type == "ctc":
            text = self.train.data.tables.get("text", {})
            self.units = ctc_units([text[utterance] for utterance in self.train.transcribed(text)], loss.units)

    def untrained_model(self) -> TrainedModel:
        """The model with all but its weights."""
        data, channels, measured = self.train.data, self.experiment.channels, self.train.mouths
        own = len(channels) - len(self.experiment.borrowed_channels)
        lacking = {speaker: np.isnan(mouth.mean[:own]) for speaker, mouth in measured.items()}
        if (unmeasured := np.all(list(lacking.values()), axis=0)).any():
            channel = channels[unmeasured.argmax()]
            remedy = "" if unmeasured.all() else ", or leave that sensor out of targets.sensors"
            raise AaitkError(
                f"{self.train.name} has no usable {'EMA' if unmeasured.all() else channel}; "
                f"correct what `aaitk check {data.where()}` finds{remedy}"
            )
        front_end = load_front_end(self.experiment)
        features = self.train.features(data.utterances[0])
        card = ModelCard(
            system=self.design,
            channels=channels,
            units=tuple(map(unit_of, channels)),
            speakers=tuple(front_end.speakers),
            input_dim=features.shape[1],
            trained_on=self._sources(),
            never_measured={name: tuple(compress(channels, gaps)) for name, gaps in lacking.items() if gaps.any()},
            phones=tuple(self.phone_set.phones) if self.phone_set else (),
            ctc_units=len(self.units) if self.units else 0,
        )
        mouths = dict(zip(measured, completed(list(measured.values()), channels), strict=True))
        aligner = load_aligner(self.experiment) if self.system.needs_transcripts else None
        return TrainedModel(card, front_end, mouths, weights={}, aligner=aligner)

    def _sources(self) -> tuple[Source, ...]:
        """The training set's corpora, then those of any teacher, and of any model that training starts from."""
        data, targets, start = self.train.data, self.system.targets, self.experiment.start_of(self.system)
        by_corpus = defaultdict(list)
        for speaker in data.spk2utt:
            by_corpus[data.corpus(speaker)[:3]].append(speaker)
        sources = []
        for (corpus, language, synthetic), speakers in sorted(by_corpus.items()):
            count, kind = sum(len(data.spk2utt[speaker]) for speaker in speakers), targets.source
            own = Source(corpus=corpus, language=language, synthetic=synthetic, utterances=count, targets=kind)
            sources.append(own.with_ema_of(data, speakers) if targets.measured else own)
        sources += self.experiment.target_source.earlier_sources()
        if start:
            rehearses = any(each.rehearse for each in self.system.augment)  # its output then has its guide's share
            sources += *start.model.card.lineage, *(start.model.card.guided_by if rehearses else ())
        return tuple(dict.fromkeys(sources))

    def examples(self, set_name: str, augmentations: Sequence[Augmentation], device: torch.device) -> Sequence[Example]:
        """The windows of the set's utterances, then those of each of its altered copies. A short utterance is one.

        Copies that rehearse let a network that is tuned on a few speakers keep what its start knew of all others. It
        goes on learning the start's own output for them, computed on `device`, and hears them as an unknown talker's.
        """
        if self.system.reads_phones or self.system.loss.classifies:  # an excerpt has no labels
            augmentations = [each for each in augmentations if not each.excerpts]
        copies = [Dataset(self.experiment, set_name, augmentation) for augmentation in (None, *augmentations)]
        data, loss = copies[0].data, self.system.loss
        utterances, text = data.utterances, data.tables.get("text", {})
        if self.system.reads_phones or loss.type == "ctc":
            utterances = copies[0].transcribed(text if loss.type == "ctc" else self.experiment.phones)
        # A validation speaker who is not in the training set is z-scored in their own mouth.
        mouths = copies[0].mouths | self.train.mouths
        if not self.system.targets.measured:
            mouths = dict.fromkeys(data.spk2utt, mouths[TYPICAL])
        numbers = {speaker: number for number, speaker in enumerate(self.train.data.spk2utt, 1)}

        def windows(dataset: Dataset, utterance: str) -> Sequence[slice | None]:
            return [None] if loss.type == "ctc" else dataset.windows(utterance, self.design)  # units have no times

        def read(place: tuple[Dataset, str, slice | None]) -> Example:
            dataset, utterance, window = place
            features, speaker = dataset.features(utterance, window), data.utt2spk[utterance]
            frames, window = dataset.frames(utterance), window or slice(None)
            example = {"features": features, "speakers": np.array([numbers.get(speaker, 0)])}
            if not loss.classifies:
                z = mouths[speaker].to_z(dataset.targets_heard_with(utterance, window))
                example["targets"] = with_dynamics(z) if loss.type == "mdn" else z
            if self.system.reads_phones and self.phone_set:
                labels = Augmenter(dataset.augmentation, utterance).of_labels(self.experiment.phones[utterance])
                with about(utterance):
                    example["phones"] = self.phone_set.frame_ids(labels, frames)[window]
            if loss.type == "ctc" and self.units:
                example["units"] = np.array(self.units.encode(text[utterance]), np.int64)
                example["unit_count"] = np.array([len(example["units"])])
            return example

        times = f" x {len(copies)}" * bool(augmentations)
        logger.info("%s: %s%s", set_name, counted(len(utterances), "utterance"), times)
        places = [(each, name, window) for each in copies for name in utterances for window in windows(each, name)]
        rehearsed = [number for number, (each, *_) in enumerate(places) if each.augmentation.rehearse]
        if not (rehearsed and (start := self.experiment.start_of(self.system))):
            return LazySequence(places, read)
        heard = LazySequence([places[number] for number in rehearsed], read)
        replaced = dict(zip(rehearsed, _recalled(start.model, heard, self.experiment.channels, device), strict=True))
        return LazySequence(range(len(places)), lambda number: read(places[number]) | replaced.get(number, {}))


@torch.no_grad()
def _recalled(
    start: TrainedModel, examples: Sequence[Example], channels: Sequence[str], device: torch.device
) -> list[Example]:
    """The streams to replace in each example. The targets are NaN in a channel that `start` lacks."""
    if start.card.system.needs_transcripts or start.card.system.output.kind != "trajectories":
        raise AaitkError("only a model that needs audio alone, and is no mdn, can be rehearsed; take rehearse out")
    network = start.with_card(encoder=None).untrained_network()  # the features are already encoded
    network.load_weights({name: array for name, array in start.weights.items() if not name.startswith("encoder.")})
    network.to(device).eval()
    columns = [start.channels.index(name) if name in start.channels else -1 for name in channels]
    streams = []
    for batch in load_batches(examples, ordered_batches(len(examples), RECALLED_AT_ONCE), device):
        heard = batch.streams | {"speakers": torch.zeros_like(batch.streams["speakers"])}
        z = torch.nn.functional.pad(network(heard, batch.layout)["trajectories"], (0, 1), value=np.nan)[:, columns]
        streams += [
            {"targets": each.numpy(), "speakers": UNKNOWN_TALKER} for each in z.cpu().split(batch.layout.lengths)
        ]
    return streams
