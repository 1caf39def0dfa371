"""Training a model's networks on one new speaker, and scoring that on recordings which they have not learnt."""

import dataclasses
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from aaitk.audio.speech import Audio
from aaitk.config.design import Design
from aaitk.config.system import MEMBER_SEEDS, Augmentation, LossSettings, TargetSettings, TrainSettings
from aaitk.data.sets import spread
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.dsp.dynamics import with_dynamics
from aaitk.ema.mouth import Mouth, moments
from aaitk.ema.movement import Shortfall
from aaitk.ema.palate import Palate
from aaitk.ema.signals import CONSTRICTIONS, DERIVED
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.errors import AaitkError, counted, logger, option
from aaitk.inference.card import Score, Source
from aaitk.inference.model import AVERAGE, Request, TrainedModel
from aaitk.inference.windows import heard
from aaitk.io.bundle import nest, unnest
from aaitk.io.derived import fingerprint
from aaitk.nn.randomness import OwnRandomness
from aaitk.scoring.metrics import score_channels, summarise
from aaitk.scoring.summary import describe_texts, how_seen
from aaitk.training.augmentation import Augmenter
from aaitk.training.batches import Example
from aaitk.training.excerpts import following
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker
from aaitk.trajectories import Trajectories

AUGMENTATIONS = (
    Augmentation(),
    Augmentation(speed=0.9, noise=True),
    Augmentation(speed=1.1),
    Augmentation(excerpts=True),
)
TUNING = TrainSettings(
    max_epochs=10, batch_size=4, optimiser="adamw", learning_rate=0.002, weight_decay=0.05, schedule="one_cycle"
)
FROM_NOTHING = TUNING.model_copy(update={"max_epochs": 14, "learning_rate": 0.004})
# Two of these join a model with an encoder. They know only the new speaker, so they err in other ways than the rest.
NEW_NETWORK = {"type": "blstm", "options": {}, "splice": (0,), "width": 128, "dense_layers": 1, "layers": 1}
NEW_NETWORK |= {"cells": 96, "dense_dropout": 0.2, "input_dropout": 0.3, "speaker_input": False, "offset_reach": 300}
HELD_OUT = 5  # one in so many

Member = tuple[Design, dict[str, np.ndarray], TrainSettings]  # one network, what it starts from, and how it learns


class Take(NamedTuple):
    name: str
    waveform: np.ndarray  # at 16 kHz
    track: Trajectories
    text: str = ""  # what tells its prompt from others, if that is known


def tuned(
    model: TrainedModel,
    speaker: str,
    takes: Sequence[Take],
    source: Source,
    origin_at_incisors: bool = False,
    palate: Palate | None = None,
) -> TrainedModel:
    """A model whose only speaker is this one. An encoder stays as it is."""
    if model.exported:
        raise AaitkError("an exported model cannot be adapted; adapt its model.safetensors, then export that")
    if model.card.system.needs_transcripts:
        raise AaitkError("a model that needs transcripts cannot be adapted; choose one that runs on audio alone")
    tuner, members = Tuner(model, speaker, origin_at_incisors, palate), members_of(model)
    tuner.check_channels(takes)
    learnt, held_out = _split(takes)
    logger.info("A trial without %s, to score on", counted(len(held_out), "recording"))
    trial = tuner.trained(members[::2], learnt)
    texts = how_seen(*({each.text for each in own} for own in (held_out, learnt)))
    conditions = f"{counted(len(held_out), 'recording')} held out in adapting; {describe_texts(texts)}"
    scores, shortfall, mouth = {}, Shortfall(model.channels), trial.mouth(speaker)
    for name, each in (("before", model), ("after", trial)):
        by_take = {}
        for take in held_out:
            request = Request(Audio.from_samples(take.waveform), speaker if each is trial else None, AVERAGE)
            predicted = mouth.to_mm(each.mouth(AVERAGE).to_z(each.invert_request(request).values))
            by_take[take.name] = score_channels(predicted, fit_to_frames(tuner.targets(take.track), len(predicted)))
            if each is trial:
                shortfall.add(predicted, take.track, palate)
        sensors = [name for name in model.channels if name not in DERIVED] or model.channels
        found = summarise(by_take, dict.fromkeys(by_take, speaker), model.channels, sensors)
        if np.isfinite(found.rmse):  # the held-out EMA may all be masked
            scores[name] = Score(rmse=found.rmse, pcc=found.pcc, conditions=conditions)
    logger.info("Training on all of them")
    return tuner.trained(members, takes).with_card(
        trained_on=(*model.card.lineage, source),
        training=model.card.training and fingerprint(model.card.training, source.sounds),
        scores=scores,
        movement_factors={"seen": shortfall.factors()},
    )


def members_of(model: TrainedModel) -> list[Member]:
    system = model.card.system
    members = [(each, unnest(f"members.{n}", model.weights), TUNING) for n, each in enumerate(system.members())]
    if not system.encoder or system.classifier or system.network.bottleneck or system.output.kind != "trajectories":
        return members
    first, weights, _ = members[0]
    new = first.model_copy(update={"networks": (first.network.model_copy(update=NEW_NETWORK),)})
    statistics = nest("standardised_input", unnest("standardised_input", weights))
    # Linear maps steady a model for strangers, and hold it back for a speaker whom it knows.
    return [*(each for each in members if each[0].network.layers), *[(new, statistics, FROM_NOTHING)] * 2]


def _split(takes: Sequence[Take]) -> tuple[list[Take], list[Take]]:
    """Those to learn and those to hold out: whole texts where they are known, and of a lone recording its end."""
    if len(takes) == 1:
        (name, waveform, track, _), kept = takes[0], len(takes[0].waveform) * (HELD_OUT - 1) // HELD_OUT
        rows = np.split(track.values, [round(kept / SAMPLE_RATE * track.rate)])
        parts = enumerate(zip(np.split(waveform, [kept]), rows, strict=True))
        takes = [Take(f"{name} {n}", own, Trajectories(ema, track.channels, track.rate)) for n, (own, ema) in parts]
    by_text = len({each.text for each in takes}) > 1
    groups = [(by_text and each.text) or each.name for each in takes]
    distinct = list(dict.fromkeys(groups))
    is_held_out = np.isin(groups, spread(distinct, max(1, len(distinct) // HELD_OUT)))
    return list(compress(takes, ~is_held_out)), list(compress(takes, is_held_out))


class Tuner:
    def __init__(self, model: TrainedModel, speaker: str, origin_at_incisors: bool, palate: Palate | None) -> None:
        self.model, self.speaker, self.origin_at_incisors, self.palate = model, speaker, origin_at_incisors, palate
        self._encoded: dict[tuple[str, Augmentation], list[tuple[np.ndarray, np.ndarray]]] = {}

    def targets(self, track: Trajectories) -> np.ndarray:
        filtering = TargetSettings(**self.model.card.system.adaptation.model_dump(include={"cutoff_hz", "max_gap_s"}))
        return make_targets(track, self.model.channels, filtering, self.origin_at_incisors, self.palate)

    def mouth(self, takes: Sequence[Take]) -> Mouth:
        return Mouth.from_moments(moments(self.targets(each.track)) for each in takes)

    def check_channels(self, takes: Sequence[Take]) -> None:
        channels = self.model.channels
        lacking = [name for name, mean in zip(channels, self.mouth(takes).mean, strict=True) if np.isnan(mean)]
        if len(lacking) == len(channels):
            raise AaitkError(f"the EMA has none of the model's channels; name them {', '.join(lacking)}")
        if lacking:
            needs_palate = not self.palate and not CONSTRICTIONS.keys().isdisjoint(lacking)
            remedy = f" Constrictions need {option('palate')}." * needs_palate
            logger.warning("The EMA has no usable %s, so the model leaves them empty.%s", ", ".join(lacking), remedy)
        recorded = dict.fromkeys(name for each in takes for name in each.track.channels if name.endswith("_x"))
        if unknown := ", ".join(name.removesuffix("_x") for name in recorded if name not in channels):
            logger.warning("The model has no %s, and adapting adds no sensor; train a recipe for that.", unknown)

    def trained(self, members: Sequence[Member], takes: Sequence[Take]) -> TrainedModel:
        start, speaker = self.model, self.speaker
        # The guide is for strangers, and the error bars were calibrated on other speakers.
        system = start.card.system.model_copy(update={"networks": (*(m[0].network for m in members),), "guide": None})
        talker = start.enrol_from(takes, lambda take: take.waveform)
        model = dataclasses.replace(
            start.with_card(system=system, speakers=(speaker,), guided_by=(), never_measured={}, deviation_scales={}),
            front_end=dataclasses.replace(start.front_end, speakers={speaker: talker}),
            mouths={speaker: self.mouth(takes)},
            int8=False,
        )
        examples = [each for copy in AUGMENTATIONS for take in takes for each in self._examples(model, take, copy)]
        weights = {name: array for name, array in start.weights.items() if not name.startswith(("members.", "guide."))}
        for number, member in enumerate(members):
            weights |= nest(f"members.{number}", _fitted(model, member, examples, MEMBER_SEEDS * number))
        parameters = start.card.parameters + _size(weights) - _size(start.weights)
        return dataclasses.replace(model.with_card(parameters=parameters), weights=weights)

    def _examples(self, model: TrainedModel, take: Take, augmentation: Augmentation) -> list[Example]:
        system, augmenter, examples = model.card.system, Augmenter(augmentation, take.name), []
        if not (recordings := self._encoded.get((take.name, augmentation))):
            encode = self.model.network.encoder.encode if self.model.network.encoder else np.asarray
            recordings = []
            for waveform, sources in augmenter.recordings(take.waveform):
                spans, inputs = heard(system, model.front_end, Audio.from_samples(waveform), model.talker(self.speaker))
                recordings += [(sources[span], encode(each)) for span, each in zip(spans, inputs, strict=True)]
            self._encoded[take.name, augmentation] = recordings if system.encoder else []
        z = model.mouth(self.speaker).to_z(self.targets(augmenter.of_ema(take.track)))
        for sources, features in recordings:
            own = following(z, sources)
            own = with_dynamics(own) if system.output.kind == "mixture" else own
            examples.append({"features": features, "targets": own, "speakers": np.array([1])})
        return examples


def _size(weights: dict[str, np.ndarray]) -> int:
    return sum(array.size for name, array in weights.items() if "standardised" not in name)


def _fitted(model: TrainedModel, member: Member, examples: list[Example], seed: int) -> dict[str, np.ndarray]:
    """It learns the trajectories alone: phones and error bars are not learnt again."""
    system, weights, settings = member
    with OwnRandomness(seed):
        network = model.with_card(system=system, encoder=None).untrained_network()
    # The new speaker's own layers start from zero, which is how the network hears an unknown talker.
    shared = {name: array for name, array in weights.items() if "speakers." not in name}
    network.load_weights(network.weights() | nest("members.0", shared))
    loss = LossSettings(type="mdn" if system.output.kind == "mixture" else "mse")
    if system.adaptation.rmse_weight is not None:
        loss = LossSettings(type="joint", rmse_weight=system.adaptation.rmse_weight)
    worker = Worker(torch.empty(0, device=model.device).device)  # with its number, which "cuda" lacks
    Trainer(network, Task(loss), settings, seed, worker).fit(examples, valid=None)
    return unnest("members.0", network.weights())
