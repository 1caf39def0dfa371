"""A trained network as an ONNX graph of one utterance, of any length."""

import io
import logging
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from aaitk.errors import AaitkError
from aaitk.nn.frozen import freeze
from aaitk.nn.inverter import Inverter

OPSET = 20  # the first with Gelu, and the last that torch's tracing exporter writes
TRACED_FRAMES = 47
CHECKED_FRAMES = 202
TOLERANCE = 0.01  # of an output's greatest value
REMEDY = "run it from its model.safetensors, or keep the number of frames out of Python values in its core"
SMALLEST_QUANTISED = 64  # matrices with a shorter side cost little, and include the read-out


class _Positional(nn.Module):
    def __init__(self, network: Inverter, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, features: Tensor, speakers: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network({"features": features, "speakers": speakers})
        return tuple(outputs[name] for name in self.outputs)


def to_onnx(network: Inverter, input_dim: int, longest: int, metadata: Mapping[str, str], int8: bool = False) -> bytes:
    """The graph takes `features` (frames, input_dim) and, if it uses them, `speakers` (1,). It spoils `network`.

    `longest` is the most frames that it will be given.
    """
    freeze(network, for_int8=int8)
    network.requires_grad_(False)
    example = {"features": torch.zeros(TRACED_FRAMES, input_dim), "speakers": torch.zeros(1, dtype=torch.int64)}
    outputs = [name for name in network(example) if name not in ("classes", "bottleneck")]
    positional = _Positional(network, outputs).eval()
    traced = _traced(positional, example)
    _require_agreement(traced, positional, (min(CHECKED_FRAMES, longest), input_dim))
    graph = onnx.load_from_string(traced)
    if int8:
        graph = _quantised(graph)
    onnx.helper.set_model_props(graph, dict(metadata))
    return graph.SerializeToString()


def _traced(network: _Positional, example: dict[str, Tensor]) -> bytes:
    traced = io.BytesIO()
    # Tracing, because the newer exporter unrolls an LSTM to the example's length. It warns of every Python value.
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network,
                tuple(example.values()),
                traced,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=OPSET,
                input_names=list(example),
                output_names=list(network.outputs),
                dynamic_axes={name: {0: "frames"} for name in ("features", *network.outputs)},
            )
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise AaitkError(f"this network cannot be exported ({cause}); run it from its model.safetensors") from error
    return traced.getvalue()


def _require_agreement(graph: bytes, network: _Positional, shape: tuple[int, int]) -> None:
    """A trace can fix the example's length, so the graph is tried at another."""
    features = 0.1 * np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs = {"features": features, "speakers": np.ones(1, np.int64)}
    expected = [output.numpy() for output in network(*map(torch.from_numpy, inputs.values()))]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        found = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise AaitkError(f"once exported, this network fails on audio of another length; {REMEDY}") from error
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise AaitkError(f"once exported, this network is wrong on audio of another length; {REMEDY}")


def _quantised(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Weights are rounded now, with a scale for each output; activations are rounded as the graph runs."""
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        logging.disable(logging.WARNING)  # it advises the root logger on matters that the user cannot change
        try:
            quantize_dynamic(
                graph, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True, nodes_to_exclude=_delicate(graph)
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)


def _delicate(graph: onnx.ModelProto) -> list[str]:
    """The products that stay in floating point: small ones, and those of a spectrogram, which spans 80 dB."""
    small = {weight.name for weight in graph.graph.initializer if min(weight.dims, default=0) < SMALLEST_QUANTISED}
    products = [node for node in graph.graph.node if node.op_type in ("MatMul", "Gemm")]
    names = [node.name for node in products if "log_mel" in node.name or node.input[1] in small]
    return names + [f"{name}_MatMul" for name in names]  # what a Gemm is renamed to
