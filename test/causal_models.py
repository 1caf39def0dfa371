"""Small untrained models that can stream."""

from dataclasses import replace
from functools import cache

import torch
from tiny_models import SPEAKERS, recordings, tiny_model

from aaitk.audio.reading import read_audio
from aaitk.config.design import design_of
from aaitk.config.lookup import merge
from aaitk.config.system import System
from aaitk.features.front_end import FrontEnd

_CAUSAL = {
    "features": {"causal": True, "deltas": False, "vtln": False},
    "network": {"causal": True, "post_filter": False, "width": 16, "layers": 2},
}
VARIANTS = {
    "usual": {
        "network": {"splice": (-2, 0, 1, 3), "dense_layers": 1, "speaker_input": True},
        "loss": {"error_bars": True},
    },
    "ensemble": {"ensemble": 2, "network": {"dense_layers": 3, "convs_per_block": 1}, "loss": {"error_bars": True}},
    "projected": {"network": {"splice": (2, 1), "dense_layers": 0, "layers": 3}, "loss": {"type": "mse"}},
    "delayed": {"network": {"splice": (-3, -1), "layers": 0}},
}


@cache
def _front_end(settings):
    return FrontEnd.fit(settings, {name: list(map(read_audio, recordings(name))) for name in SPEAKERS})


def with_system(system):
    """Its weights are random and large, so that its output moves by millimetres and depends on the input."""
    front_end = _front_end(system.features)
    scales = {"seen": (1.0, 2.0, 1.0, 1.0)} if system.loss.error_bars else {}
    model = tiny_model().with_card(system=design_of(system), input_dim=front_end.dim, deviation_scales=scales)
    torch.manual_seed(0)
    network = model.untrained_network()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(std=parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.3)
    return replace(model, front_end=front_end, weights=network.weights())


def causal_system(variant, **changes):
    return System.model_validate(merge(merge(_CAUSAL, VARIANTS[variant]), changes))


@cache
def causal_model(variant="usual"):
    return with_system(causal_system(variant))
