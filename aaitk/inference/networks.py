"""From a model's card and weights to a network that runs: in torch, or as a graph of 8-bit products."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from aaitk.config.plug_ins import CORE, find
from aaitk.dsp.clock import FRAME_SHIFT
from aaitk.inference.card import ModelCard
from aaitk.inference.graphs import Graph, kept_graph
from aaitk.inference.plug_ins import require_unchanged
from aaitk.io.bundle import nest

if TYPE_CHECKING:  # torch takes seconds to import
    from aaitk.nn.inverter import Inverter

logger = logging.getLogger(__name__)

LARGEST_GRAPH = 450_000_000  # parameters; a protobuf holds 2 GiB
Weights = dict[str, np.ndarray]


def untrained(card: ModelCard) -> "Inverter":
    from aaitk.nn.inverter import Inverter
    from aaitk.nn.network import Sizes

    sizes = Sizes(card.input_dim, len(card.channels), len(card.speakers), len(card.phones), card.ctc_units)
    return Inverter(card.system, sizes, card.encoder)


def trained(card: ModelCard, weights: Weights) -> "Inverter":
    require_unchanged(card.system, card.plug_ins, with_cores=True)
    _, weights = with_encoder_inside(card, weights)
    from aaitk.nn.randomness import OwnRandomness

    with OwnRandomness():
        network = untrained(card)
    network.load_weights(weights)
    return network.eval()


def with_encoder_inside(card: ModelCard, weights: Weights) -> tuple[ModelCard, Weights]:
    """With the weights of any encoder that the card only names. They are downloaded on first use."""
    named = card.system.encoder
    if named is None or named.revision is None:
        return card, weights
    from aaitk.nn.encoders.source import fetch

    fetch(named.name, named.revision, otherwise="use the model `mini`, which needs no download")
    from aaitk.nn.encoders.encoder import Encoder  # after that, so that a failure does not wait for torch
    from aaitk.nn.randomness import OwnRandomness

    with OwnRandomness():
        encoder = {name: tensor.numpy() for name, tensor in Encoder.pretrained(named).state_dict().items()}
    inside = card.system.model_copy(update={"encoder": named.model_copy(update={"revision": None})})
    return card.model_copy(update={"system": inside}), weights | nest("encoder", encoder)


def why_no_graph(card: ModelCard) -> str | None:
    """What keeps a model from being exported, and from 8 bits."""
    if card.system.needs_transcripts:
        return "it needs more than audio alone"
    return f"it has over {LARGEST_GRAPH:,} parameters" if card.parameters > LARGEST_GRAPH else None


def as_graph(card: ModelCard, weights: Weights, int8: bool, metadata: Mapping[str, str]) -> bytes:
    network = trained(card, weights)
    from aaitk.nn.export import to_onnx

    input_dim = FRAME_SHIFT if network.encoder else card.input_dim
    return to_onnx(network, input_dim, card.system.windows.longest, metadata, int8)


def int8_graph(card: ModelCard, weights: Weights) -> Graph:
    """Only its first use needs torch, or the encoder's own files."""

    def make() -> bytes:
        whole = with_encoder_inside(card, weights)
        logger.info("Preparing this model for quick use; that is needed only once")
        return as_graph(*whole, int8=True, metadata={})

    require_unchanged(card.system, card.plug_ins, with_cores=False)
    modules = "aaitk.nn.export", *(find(CORE, core).module_name for core in card.system.cores)
    libraries = "torch", "onnx", "onnxscript", "onnxruntime"
    return kept_graph(make, card.model_dump(mode="json"), weights, modules, libraries)
