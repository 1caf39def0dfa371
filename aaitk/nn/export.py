"""A trained network as an ONNX graph of one utterance, of any length."""

import io
import logging
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr
from typing import Any, cast

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from aaitk.errors import AaitkError
from aaitk.io.onnx_graph import onnx_runtime, open_session
from aaitk.nn.encoders.encoder import Layer, Projection
from aaitk.nn.export_recurrent import keep_recurrences_whole
from aaitk.nn.inverter import Inverter

onnx_runtime()  # before the exporter can import it

OPSET = 20  # the first with Gelu
EXAMPLE_FRAMES = 47
CHECKED_FRAMES = 202
TOLERANCE = 0.01  # of an output's greatest value
REMEDY = "run its model.safetensors in full precision, or keep the number of frames out of Python values in its core"


class _Positional(nn.Module):
    def __init__(self, network: Inverter, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, features: Tensor, speakers: Tensor) -> tuple[Tensor, ...]:
        outputs: dict[str, Tensor] = {}
        with ExitStack() as hooks:
            if encoder := self.network.encoder:
                hooks.enter_context(encoder.register_forward_hook(lambda *call: outputs.update(encoded=call[-1])))
            outputs |= self.network({"features": features, "speakers": speakers})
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


def to_onnx(network: Inverter, input_dim: int, longest: int) -> onnx.ModelProto:
    """The graph takes `features` (frames, input_dim) and, if it uses them, `speakers` (1,). It spoils `network`.

    `longest` is the most frames that it will be given. With an encoder, the last output is `encoded`: what that gave.
    Nothing is computed ahead from the weights, so `export_weights` can put others in their place.
    """
    keep_recurrences_whole(network.requires_grad_(False).eval())
    for layer in [module for module in network.modules() if isinstance(module, Layer)]:
        layer.add_module("contract", _FrameByFrame(layer.contract))
    example = {"features": torch.zeros(EXAMPLE_FRAMES, input_dim), "speakers": torch.zeros(1, dtype=torch.int64)}
    with torch.autocast("cpu", enabled=False):
        outputs = [name for name in network(example) if name not in ("classes", "bottleneck")] or ["classes"]
        positional = _Positional(network, outputs + ["encoded"] * bool(network.encoder)).eval()
        graph = _captured(positional, example)
        _require_agreement(graph, positional, (min(CHECKED_FRAMES, longest), input_dim))
    return graph


def traced(module: nn.Module, example: Sequence[Tensor], **options: Any) -> onnx.ModelProto:
    """`options` are those of `torch.onnx.export`. ONNX Runtime is far quicker at optimising the graph."""
    torchs = logging.getLogger("torch.onnx")
    level = torchs.level
    torchs.setLevel(logging.ERROR)  # the exporter gives advice on matters that the user cannot change
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            program = torch.onnx.export(
                module.eval(), (*example,), opset_version=OPSET, optimize=False, verbose=False, **options
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise AaitkError(f"this network cannot be exported ({cause}); {REMEDY}") from error
    finally:
        torchs.setLevel(level)
    graph = cast(torch.onnx.ONNXProgram, program).model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        del part.metadata_props[:]  # stack traces, with this computer's paths
    return graph


def _captured(network: _Positional, example: dict[str, Tensor]) -> onnx.ModelProto:
    names = {"input_names": list(example), "output_names": list(network.outputs)}
    graph = traced(network, list(example.values()), dynamic_shapes=({0: "frames"}, None), **names)
    if not any("speakers" in node.input for node in graph.graph.node):
        del graph.graph.input[1]
    for output in [each for each in graph.graph.output if each.name != "encoded"]:
        output.type.tensor_type.shape.dim[0].dim_param = "frames"  # in place of a formula that comes to the same
    return graph


def _require_agreement(graph: onnx.ModelProto, network: _Positional, shape: tuple[int, int]) -> None:
    """A core can tie the graph to the example's length, so it is tried at another."""
    features = 0.1 * np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs = {"features": features, "speakers": np.ones(1, np.int64)}
    expected = [output.numpy() for output in network(*map(torch.from_numpy, inputs.values()))]
    try:
        session = open_session(graph.SerializeToString())
        found = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise AaitkError(f"once exported, this network fails on audio of another length; {REMEDY}") from error
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise AaitkError(f"once exported, this network is wrong on audio of another length; {REMEDY}")
