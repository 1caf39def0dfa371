"""Fitting a trained model to one new speaker, from a little of their audio and EMA."""

import dataclasses
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from aaitk.config.system import System, TrainSettings, Variation
from aaitk.dsp.mlpg import with_dynamics
from aaitk.ema.mouth import Mouth, moments
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.errors import AaitkError
from aaitk.features.samples import sample_rows
from aaitk.inference.card import Source
from aaitk.inference.model import Model
from aaitk.io.bundle import nest, unnest
from aaitk.io.track import EmaTrack
from aaitk.nn.layout import Layout
from aaitk.training.augmentation import Alteration
from aaitk.training.batches import Example
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker

logger = logging.getLogger(__name__)

Recordings = Mapping[str, tuple[np.ndarray, EmaTrack]]  # 16 kHz samples and their EMA, by name

VARIATIONS = (Variation(), Variation(speed=0.9, noise=True), Variation(speed=1.1))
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
) -> Model:
    """A model whose only speaker is this one. Every network is tuned; an encoder stays as it is."""
    system = model.card.system
    if model.exported:
        raise AaitkError("an exported model cannot be adapted; adapt its model.safetensors, then export that")
    if system.needs_transcripts:
        raise AaitkError("a model that needs transcripts cannot be adapted; choose one that runs on audio alone")

    def targets(track: EmaTrack) -> np.ndarray:
        return make_targets(track, model.card.channels, system.targets, origin_at_incisors)

    mouth = Mouth.from_moments(moments(targets(track)) for _, track in recordings.values())
    lacking = [name for name, mean in zip(model.card.channels, mouth.mean, strict=True) if np.isnan(mean)]
    if len(lacking) == len(model.card.channels):
        raise AaitkError(f"the EMA has none of the model's channels; name them {', '.join(lacking)}")
    if lacking:
        logger.warning("The EMA lacks %s, so the new model leaves them empty.", ", ".join(lacking))

    talker = model.front_end.enrol([waveform for waveform, _ in recordings.values()])
    examples = []
    for variation in VARIATIONS:
        for name, (waveform, track) in recordings.items():
            alteration = Alteration(variation, name)
            waveform = alteration.of_audio(waveform)
            features = _encoded(model, waveform) if system.encoder else model.front_end(waveform, talker)
            z = mouth.to_z(fit_to_frames(targets(alteration.of_ema(track)), len(features)))
            z = with_dynamics(z) if system.loss.type == "mdn" else z
            examples.append({"features": features, "targets": z, "speakers": np.array([1])})

    # The error bars were calibrated on other speakers, and a few utterances leave none to calibrate on.
    own = model.with_card(
        speakers=(speaker,), trained_on=(*model.card.trained_on, source), deviation_scales={}, scores={}
    )
    own = dataclasses.replace(
        own, front_end=dataclasses.replace(model.front_end, speakers={speaker: talker}), mouths={speaker: mouth}
    )
    weights = dict(model.weights)
    for number, member in enumerate(system.member_systems()):
        weights |= nest(
            f"members.{number}", _tuned(own, member, unnest(f"members.{number}", weights), examples, settings)
        )
    return dataclasses.replace(own, weights=weights)


def _encoded(model: Model, waveform: np.ndarray) -> np.ndarray:
    rows, encoder = torch.tensor(sample_rows(waveform)), model.network.encoder
    assert encoder is not None
    with torch.no_grad():
        return encoder(rows, Layout([len(rows)])).numpy()


def _tuned(
    model: Model, member: System, weights: dict[str, np.ndarray], examples: list[Example], settings: TrainSettings
) -> dict[str, np.ndarray]:
    network = model.with_card(system=member, encoder=None).untrained_network()
    # The new speaker's own layers start from zero, which is how the network hears an unknown talker.
    shared = {name: array for name, array in weights.items() if "speakers." not in name}
    network.load_weights(network.weights() | nest("members.0", shared))
    task = Task(member.loss.model_copy(update={"phone_weight": 0.0, "error_bars": False}))
    with tempfile.TemporaryDirectory() as scratch:
        trainer = Trainer(network, task, settings, member.seed, Worker(), Path(scratch, "checkpoint.safetensors"))
        trainer.fit(examples, valid=examples[: len(examples) // len(VARIATIONS)])
    return unnest("members.0", network.weights())
