"""Fitting a trained model to one new speaker, from a little of their audio and EMA."""

import dataclasses
import logging
from collections.abc import Mapping

import numpy as np
import torch

from aaitk.audio.speech import Audio
from aaitk.config.design import Design
from aaitk.config.system import Augmentation, LossSettings, TargetSettings, TrainSettings
from aaitk.dsp.dynamics import with_dynamics
from aaitk.ema.mouth import Mouth, moments
from aaitk.ema.movement import Shortfall
from aaitk.ema.palate import Palate
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.ema.tract_variables import CONSTRICTIONS
from aaitk.errors import AaitkError
from aaitk.inference.card import Source
from aaitk.inference.model import Model, Request
from aaitk.inference.windows import heard
from aaitk.io.bundle import nest, unnest
from aaitk.nn.randomness import OwnRandomness
from aaitk.training.augmentation import Augmenter
from aaitk.training.batches import Example
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

Recordings = Mapping[str, tuple[np.ndarray, Trajectories]]  # 16 kHz samples and their EMA, by name

AUGMENTATIONS = (Augmentation(), Augmentation(speed=0.9, noise=True), Augmentation(speed=1.1))
SETTINGS = TrainSettings(
    max_epochs=10, batch_size=4, optimiser="adamw", learning_rate=0.002, weight_decay=0.05, schedule="one_cycle"
)


def adapt(
    model: Model,
    speaker: str,
    recordings: Recordings,
    source: Source,
    origin_at_incisors: bool = False,
    settings: TrainSettings = SETTINGS,
    palate: Palate | None = None,
) -> Model:
    """A model whose only speaker is this one. Every network is tuned; an encoder stays as it is."""
    system = model.card.system
    if model.exported:
        raise AaitkError("an exported model cannot be adapted; adapt its model.safetensors, then export that")
    if system.needs_transcripts:
        raise AaitkError("a model that needs transcripts cannot be adapted; choose one that runs on audio alone")

    filtering = TargetSettings(cutoff_hz=system.adaptation.cutoff_hz, max_gap_s=system.adaptation.max_gap_s)

    def targets(track: Trajectories) -> np.ndarray:
        return make_targets(track, model.card.channels, filtering, origin_at_incisors, palate)

    mouth = Mouth.from_moments(moments(targets(track)) for _, track in recordings.values())
    lacking = [name for name, mean in zip(model.card.channels, mouth.mean, strict=True) if np.isnan(mean)]
    if len(lacking) == len(model.card.channels):
        raise AaitkError(f"the EMA has none of the model's channels; name them {', '.join(lacking)}")
    if lacking:
        remedy = " Constrictions need --palate." * (not palate and not CONSTRICTIONS.keys().isdisjoint(lacking))
        logger.warning("The EMA has no usable %s, so the new model leaves them empty.%s", ", ".join(lacking), remedy)
    recorded = dict.fromkeys(name.rpartition("_")[0] for _, track in recordings.values() for name in track.channels)
    if unknown := [sensor for sensor in recorded if f"{sensor}_x" not in model.card.channels]:
        logger.warning("The model has no %s, and adapting adds no sensor; train a recipe for that.", ", ".join(unknown))

    talker = model.enrol_from(list(recordings.values()), lambda recording: recording[0])
    encoder = model.network.encoder if system.encoder else None
    examples: list[Example] = []
    for augmentation in AUGMENTATIONS:
        for name, (waveform, track) in recordings.items():
            augmenter = Augmenter(augmentation, name)
            audio = Audio.from_samples(augmenter.of_audio(waveform))
            z = mouth.to_z(fit_to_frames(targets(augmenter.of_ema(track)), audio.frames))
            z = with_dynamics(z) if system.output.kind == "mixture" else z
            for window, inputs in zip(*heard(system, model.front_end, audio, talker), strict=True):
                features = encoder.encode(inputs) if encoder else inputs
                examples.append({"features": features, "targets": z[window], "speakers": np.array([1])})

    # The error bars were calibrated on other speakers, and a few utterances leave none to calibrate on.
    sources = (*model.card.lineage, source.model_copy(update={"speakers": source.speakers or (speaker,)}))
    own = model.with_card(speakers=(speaker,), trained_on=sources, deviation_scales={}, scores={})
    own = own.with_card(system=system.model_copy(update={"guide": None}), guided_by=())  # which is for strangers
    own = dataclasses.replace(
        own, front_end=dataclasses.replace(model.front_end, speakers={speaker: talker}), mouths={speaker: mouth}
    )
    weights = {name: array for name, array in model.weights.items() if not name.startswith("guide.")}
    for number, member in enumerate(system.members()):
        tuned = _tuned(own, member, unnest(f"members.{number}", weights), examples, settings, seed=1000 * number)
        weights |= nest(f"members.{number}", tuned)
    return _with_factors(dataclasses.replace(own, weights=weights, int8=False), recordings, palate)


def _with_factors(model: Model, recordings: Recordings, palate: Palate | None) -> Model:
    """The model has learnt these recordings, so the factors are on the small side. They still help on other texts."""
    shortfall, (speaker,) = Shortfall(model.channels), model.speakers
    for waveform, track in recordings.values():
        shortfall.add(model.invert_request(Request(Audio.from_samples(waveform), speaker)).values, track, palate)
    return model.with_card(movement_factors={"seen": shortfall.factors()})


def _loss(system: Design) -> LossSettings:
    """Of the trajectories alone: phones and error bars are not learnt again."""
    if system.output.kind == "mixture":
        return LossSettings(type="mdn")
    weight = system.adaptation.rmse_weight
    return LossSettings(type="mse") if weight is None else LossSettings(type="joint", rmse_weight=weight)


def _tuned(
    model: Model,
    member: Design,
    weights: dict[str, np.ndarray],
    examples: list[Example],
    settings: TrainSettings,
    seed: int,
) -> dict[str, np.ndarray]:
    with OwnRandomness():
        network = model.with_card(system=member, encoder=None).untrained_network()
    # The new speaker's own layers start from zero, which is how the network hears an unknown talker.
    shared = {name: array for name, array in weights.items() if "speakers." not in name}
    network.load_weights(network.weights() | nest("members.0", shared))
    worker = Worker(torch.empty(0, device=model.device).device)  # with its number, which "cuda" lacks
    Trainer(network, Task(_loss(member)), settings, seed, worker).fit(examples, valid=None)  # too little to hold out
    return unnest("members.0", network.weights())
