"""From a model's card and weights to a network that runs: in torch, or as a graph."""

import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from aaitk.config.plug_ins import CORE, find
from aaitk.dsp.clock import FRAME_SHIFT
from aaitk.errors import logger
from aaitk.inference.card import ModelCard
from aaitk.inference.graphs import Graph, kept_graph
from aaitk.inference.plug_ins import require_unchanged
from aaitk.io.bundle import nest
from aaitk.io.extras import require_extra

if TYPE_CHECKING:  # torch takes seconds to import
    import onnx

    from aaitk.nn.inverter import Inverter


LARGEST_GRAPH = 450_000_000  # parameters; a protobuf holds 2 GiB
Weights = dict[str, np.ndarray]


def untrained(card: ModelCard) -> "Inverter":
    from aaitk.nn.inverter import Inverter
    from aaitk.nn.network import Sizes

    sizes = Sizes(card.input_dim, len(card.channels), len(card.speakers), len(card.phones), card.ctc_units)
    return Inverter(card.system, sizes, card.encoder)


def trained(card: ModelCard, weights: Weights) -> "Inverter":
    require_extra("train", "this use of the model")
    require_unchanged(card.system, card.plug_ins, with_cores=True)
    _, weights = with_encoder_inside(card, weights)
    from aaitk.nn.randomness import OwnRandomness

    with OwnRandomness():
        network = untrained(card)
    network.load_weights({name: weights[name] for name in network.state_dict()})
    return network.eval()


def with_encoder_inside(card: ModelCard, weights: Weights) -> tuple[ModelCard, Weights]:
    """With the weights of any encoder that the card only names. They are downloaded on first use."""
    named = card.system.encoder
    if named is None or named.revision is None:
        return card, weights
    from aaitk.nn.encoders.checkpoint import read_published
    from aaitk.nn.encoders.source import fetch

    fetch(named.name, named.revision, otherwise="use the model `mini`, which needs no download")
    _, encoder = read_published(named.name, named.depth, named.revision)
    inside = card.system.model_copy(update={"encoder": named.model_copy(update={"revision": None})})
    return card.model_copy(update={"system": inside}), weights | nest("encoder", encoder)


def why_no_graph(card: ModelCard) -> str | None:
    """What keeps a model from being exported, and from 8 bits."""
    if card.system.needs_transcripts:
        return "it needs more than audio alone"
    return f"it has over {LARGEST_GRAPH:,} parameters" if card.parameters > LARGEST_GRAPH else None


def _traced(card: ModelCard, weights: Weights) -> "onnx.ModelProto":
    network = trained(card, weights)
    from aaitk.nn.export import to_onnx

    return to_onnx(network, FRAME_SHIFT if network.encoder else card.input_dim, card.system.windows.longest)


def as_graph(card: ModelCard, weights: Weights, int8: bool, metadata: Mapping[str, str]) -> bytes:
    from aaitk.nn.export_weights import finished

    graph = _traced(card, weights)
    if card.encoder:
        graph.graph.output.pop()  # `encoded`
    return finished(graph, int8, metadata)


def outline_of(card: ModelCard, weights: Weights) -> bytes:
    """The network's graph without its weights, compressed. A model that carries it runs without torch."""
    from aaitk.nn.export_weights import without_weights

    card, weights = with_encoder_inside(card, weights)
    return zlib.compress(without_weights(_traced(card, weights), weights))


def graph_to_run(card: ModelCard, weights: Weights, outline: bytes, int8: bool) -> Graph:
    """Only its first use needs the encoder's own files, or without an outline torch."""

    def make() -> bytes:
        from aaitk.nn.export_weights import finished, with_weights

        whole = with_encoder_inside(card, weights)
        logger.info("Preparing this model for quick use; that is needed only once")
        return finished(with_weights(zlib.decompress(outline), whole[1]) if outline else _traced(*whole), int8, {})

    cores = () if outline else (find(CORE, core).module_name for core in card.system.cores)
    settings = card.model_dump(mode="json"), zlib.crc32(outline), int8
    return kept_graph(make, settings, weights, ("aaitk.nn.export_weights", *cores), ("onnxruntime",))
