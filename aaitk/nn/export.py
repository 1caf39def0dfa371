"""A trained network as an ONNX graph of one utterance, of any length."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from aaitk.errors import AaitkError
from aaitk.io.onnx_graph import onnx_runtime
from aaitk.nn.encoders.transformer import Layer, Projection
from aaitk.nn.export_recurrent import keep_recurrences_whole
from aaitk.nn.inverter import Inverter

onnxruntime = onnx_runtime()  # before the exporter can import it

OPSET = 20  # the first with Gelu
EXAMPLE_FRAMES = 47
CHECKED_FRAMES = 202
TOLERANCE = 0.01  # of an output's greatest value
REMEDY = "run its model.safetensors in full precision, or keep the number of frames out of Python values in its core"
SMALLEST_QUANTISED = 48  # matrices with a shorter side cost little, and include the read-out
# A spectrogram spans 80 dB. The others are 5% of Whisper's work, and in 8 bits would cause half of its error.
DELICATE = ("log_mel", "stem.convolutions.0.", "layers.0.attention.value.", "layers.0.attention.out.")


class _Positional(nn.Module):
    def __init__(self, network: Inverter, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, features: Tensor, speakers: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network({"features": features, "speakers": speakers})
        return tuple(outputs[name] for name in self.outputs)


class _FrameByFrame(nn.Module):
    """The same product, of frames that are scaled to one peak.

    8 bits span a window's whole range. After a transformer's GELU, a few frames reach 25 times as high as the rest.
    """

    def __init__(self, projection: Projection) -> None:
        super().__init__()
        self.weight, self.bias = projection.weight, projection.bias

    def forward(self, x: Tensor) -> Tensor:
        peaks = x.amax(dim=1, keepdim=True).clamp(min=1)
        return torch.addcmul(self.bias, nn.functional.linear(x * peaks.reciprocal(), self.weight), peaks)


def to_onnx(network: Inverter, input_dim: int, longest: int, metadata: Mapping[str, str], int8: bool = False) -> bytes:
    """The graph takes `features` (frames, input_dim) and, if it uses them, `speakers` (1,). It spoils `network`.

    `longest` is the most frames that it will be given.
    """
    network.freeze()
    keep_recurrences_whole(network)
    for layer in [module for module in network.modules() if int8 and isinstance(module, Layer)]:
        layer.add_module("contract", _FrameByFrame(layer.contract))
    example = {"features": torch.zeros(EXAMPLE_FRAMES, input_dim), "speakers": torch.zeros(1, dtype=torch.int64)}
    with _quietly(), torch.autocast("cpu", enabled=False), tempfile.TemporaryDirectory() as folder:
        outputs = [name for name in network(example) if name not in ("classes", "bottleneck")]
        positional = _Positional(network, outputs).eval()
        path = Path(folder, "graph.onnx")
        session = _simplified(_captured(positional, example), path)
        _require_agreement(session, positional, (min(CHECKED_FRAMES, longest), input_dim))
        if int8:
            _quantise(path)
        graph = onnx.load(path)
    used = {node.domain for node in graph.graph.node}
    for unused in [each for each in graph.opset_import if each.domain not in used]:  # ONNX Runtime lists all it has
        graph.opset_import.remove(unused)
    onnx.helper.set_model_props(graph, dict(metadata))
    return graph.SerializeToString()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser give advice on matters that the user cannot change."""
    root, sink = logging.getLogger(), logging.NullHandler()
    torchs = logging.getLogger("torch.onnx")
    level = torchs.level
    root.addHandler(sink)  # the quantiser logs to the root, which gives itself a handler if it has none
    torchs.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        root.removeHandler(sink)
        torchs.setLevel(level)


def _captured(network: _Positional, example: dict[str, Tensor]) -> onnx.ModelProto:
    try:
        program = torch.onnx.export(
            network,
            tuple(example.values()),
            opset_version=OPSET,
            input_names=list(example),
            output_names=list(network.outputs),
            dynamic_shapes=({0: "frames"}, None),
            optimize=False,  # `_simplified` is far quicker
            verbose=False,
        )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise AaitkError(f"this network cannot be exported ({cause}); {REMEDY}") from error
    graph = cast(torch.onnx.ONNXProgram, program).model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this computer's paths
    if not any("speakers" in node.input for node in graph.graph.node):
        del graph.graph.input[1]
    for output in graph.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "frames"  # in place of a formula that comes to the same
    return graph


def _simplified(graph: onnx.ModelProto, path: Path) -> Any:
    """Writes the graph with its constants folded, which leaves each product's weights in plain view."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
    options.optimized_model_filepath = str(path)
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _require_agreement(session: Any, network: _Positional, shape: tuple[int, int]) -> None:
    """A core can tie the graph to the example's length, so it is tried at another."""
    features = 0.1 * np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs = {"features": features, "speakers": np.ones(1, np.int64)}
    expected = [output.numpy() for output in network(*map(torch.from_numpy, inputs.values()))]
    try:
        found = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise AaitkError(f"once exported, this network fails on audio of another length; {REMEDY}") from error
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise AaitkError(f"once exported, this network is wrong on audio of another length; {REMEDY}")


def _quantise(path: Path) -> None:
    """Weights are rounded now, with a scale for each output; activations are rounded as the graph runs."""
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"onnx.quant.pre_process": "onnxruntime.quant"})  # it has been simplified
    delicate = _delicate(graph)
    quantize_dynamic(graph, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True, nodes_to_exclude=delicate)


def _delicate(graph: onnx.ModelProto) -> list[str]:
    """The products that stay in floating point: small ones, and those that rounding would harm most."""
    kept = {
        weight.name
        for weight in graph.graph.initializer
        if min(weight.dims, default=0) < SMALLEST_QUANTISED or any(part in weight.name for part in DELICATE)
    }
    products = [node for node in graph.graph.node if node.op_type in ("MatMul", "Gemm")]
    names = [node.name for node in products if node.input[1] in kept]
    return names + [f"{name}_MatMul" for name in names]  # what a Gemm is renamed to
