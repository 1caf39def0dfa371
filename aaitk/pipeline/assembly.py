"""From trained networks to a whole model: an ensemble, its encoder, and calibrated error bars."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from aaitk.config.system import System
from aaitk.inference.model import Model
from aaitk.io.bundle import nest, unnest
from aaitk.pipeline.dumped import DumpedSet
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.predictions import invert_set
from aaitk.scoring.intervals import calibration

CALIBRATION_FRAMES = 1_000_000


def assemble(experiment: Experiment, system: System, members: Sequence[Model]) -> Model:
    weights = dict(members[0].weights)
    for number, member in enumerate(members):
        weights |= nest(f"members.{number}", unnest("members.0", member.weights))
    parameters = sum(member.card.parameters for member in members)
    model = dataclasses.replace(members[0].with_card(system=system, parameters=parameters), weights=weights)
    if system.encoder and system.encoder.frozen:
        model = with_encoder(model)
    return _calibrated(experiment, model) if system.loss.error_bars else model


def with_encoder(model: Model) -> Model:
    """The model with its pretrained encoder inside."""
    from aaitk.nn.encoders.encoder import Encoder  # transformers is an extra

    assert model.card.system.encoder is not None
    encoder = Encoder.pretrained(model.card.system.encoder)
    weights = nest("encoder", {name: tensor.numpy() for name, tensor in encoder.state_dict().items()})
    parameters = model.card.parameters + sum(parameter.numel() for parameter in encoder.parameters())
    model = model.with_card(encoder=encoder.architecture(), input_dim=encoder.dim, parameters=parameters)
    return dataclasses.replace(model, weights=model.weights | weights)


def _calibrated(experiment: Experiment, model: Model) -> Model:
    """Error bars are kept for those kinds of talker, seen or unseen, that the validation set has."""
    valid, ratios = DumpedSet(experiment, experiment.valid_set), defaultdict(list)
    unscaled = model.with_card(deviation_scales=dict.fromkeys(("seen", "unseen"), (1.0,) * len(model.card.channels)))
    stride = 1 + int(sum(each[0].max() for each in valid.moments.values())) // CALIBRATION_FRAMES
    for utterance, predicted in invert_set(experiment, unscaled, valid.name):
        speaker, output_mouth = valid.data.utt2spk[utterance], model.mouth(predicted.mouth)
        measured = model.mouths.get(speaker, valid.mouths[speaker]).to_z(
            valid.targets(utterance, len(predicted.values))
        )
        errors = (output_mouth.to_z(predicted.values) - measured) * output_mouth.scale
        ratios["seen" if speaker in model.mouths else "unseen"].append((errors / predicted.deviations)[::stride])
    return model.with_card(deviation_scales={kind: calibration(np.concatenate(own)) for kind, own in ratios.items()})
