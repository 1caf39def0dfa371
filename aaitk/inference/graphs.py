"""Networks as ONNX graphs: making one of a model, keeping it for the next start, and running it within limits."""

import hashlib
import os
import zlib
from collections.abc import Callable, Mapping
from importlib.metadata import version
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from aaitk.config.plug_ins import CORE, find
from aaitk.dsp.clock import FRAME_SHIFT
from aaitk.errors import logger
from aaitk.io.derived import cached, fingerprint
from aaitk.io.onnx_graph import matches_checksum, open_session, with_checksum
from aaitk.io.source_code import code_key
from aaitk.lazy import usable_cores

if TYPE_CHECKING:
    import onnx

    from aaitk.inference.model import TrainedModel

MOST_THREADS = 8  # one thread that decodes can keep no more busy


def thread_limit() -> int:
    """The cores that this process may use, and no more than OMP_NUM_THREADS, which torch and numpy obey too."""
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(usable_cores(), (wanted.isdecimal() and int(wanted)) or MOST_THREADS, MOST_THREADS)


class Graph:
    """Several threads may run it at once. How many share one run does not change the result."""

    def __init__(self, content: bytes) -> None:
        self._content, self._sessions, self._opening = content, dict[tuple[int, int], Any](), Lock()

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Graph, (self._content,)

    def session(self, threads: int = 1) -> Any:
        key = threads, os.getpid() if threads > 1 else 0  # a forked process has none of its parent's threads
        if key not in self._sessions:
            with self._opening:
                self._sessions[key] = self._sessions.get(key) or open_session(self._content, threads)
        return self._sessions[key]

    def __call__(self, inputs: Mapping[str, np.ndarray], threads: int = 1) -> dict[str, np.ndarray]:
        """Inputs that it has no use for are passed over."""
        session = self.session(threads)
        outputs = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
        return {each.name: values for each, values in zip(session.get_outputs(), outputs, strict=True)}


def kept_graph(
    make: Callable[[], bytes],
    settings: object,
    weights: Mapping[str, np.ndarray],
    modules: tuple[str, ...],
    libraries: tuple[str, ...],
) -> Graph:
    """From the cache, if it was made before from the same JSON settings and weights, by the same code."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(np.ascontiguousarray(weights[name]).data)
    key = fingerprint(settings, digest.hexdigest(), code_key(*modules), list(map(version, libraries)))
    return Graph(cached(f"{key}.onnx", lambda: with_checksum(make()), matches_checksum))


def graph_to_run(model: "TrainedModel") -> Graph:
    """Only its first use needs the encoder's own files, or without an outline torch."""

    def make() -> bytes:
        from aaitk.nn.export_weights import finished, with_weights

        whole = model.with_encoder_inside()
        logger.info("Preparing this model for quick use; that is needed only once")
        graph = with_weights(zlib.decompress(model.outline), whole.weights) if model.outline else _traced(whole)
        return finished(graph, model.int8, {})

    cores = () if model.outline else (find(CORE, core).module_name for core in model.card.system.cores)
    settings = model.card.model_dump(mode="json"), zlib.crc32(model.outline), model.int8
    return kept_graph(make, settings, model.weights, ("aaitk.nn.export_weights", *cores), ("onnxruntime",))


def outline_of(model: "TrainedModel") -> bytes:
    """The network's graph without its weights, compressed. A model that carries it runs without torch."""
    from aaitk.nn.export_weights import without_weights

    whole = model.with_encoder_inside()
    return zlib.compress(without_weights(_traced(whole), whole.weights))


def graph_to_export(model: "TrainedModel", int8: bool, metadata: Mapping[str, str]) -> bytes:
    from aaitk.nn.export_weights import finished

    graph = _traced(model)
    if model.card.encoder:
        graph.graph.output.pop()  # `encoded`
    return finished(graph, int8, metadata)


def _traced(model: "TrainedModel") -> "onnx.ModelProto":
    network, card = model.trained_network(), model.card
    from aaitk.nn.export import to_onnx

    return to_onnx(network, FRAME_SHIFT if network.encoder else card.input_dim, card.system.windows.longest)
