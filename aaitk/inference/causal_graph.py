"""A causal TCN as an ONNX graph that takes its own past and hands it on, so that each frame is computed once.

This is `nn.network.Network` again, for the settings that can stream: an export has no such memory, and making one
takes torch many seconds. It reads weights by their names in the model file.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from aaitk.config.design import Design, NetworkDesign
from aaitk.config.system import LOG_DEVIATION_LIMIT
from aaitk.io.bundle import unnest

Weights = Mapping[str, np.ndarray]
OPSET, IR_VERSION = 20, 9
END = 2**62


def causal_graph(system: Design, weights: Weights) -> bytes:
    """It takes `spliced` (frames, offsets x dim), `speakers` (1,) and each convolution's past, which starts as zeros.

    It gives the members' mean `trajectories`, any `log_deviations`, and the pasts for the next call, in their order.
    """
    graph, error_bars = _Builder(), system.output.error_bars
    members = [
        _member(graph, network, unnest(f"members.{number}", weights), error_bars)
        for number, network in enumerate(system.networks)
    ]
    for name in members[0]:
        total = reduce(lambda first, second: graph.add("Add", first, second), (each[name] for each in members))
        graph.nodes.append(helper.make_node("Div", [total, graph.constant(np.float32(len(members)))], [name]))
    inputs = [_floats("spliced", ["frames", None]), helper.make_tensor_value_info("speakers", TensorProto.INT64, [1])]
    outputs = [_floats(name, ["frames", None]) for name in members[0]]
    whole = helper.make_graph(graph.nodes, "causal", inputs + graph.pasts, outputs + graph.next_pasts, graph.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def _member(graph: "_Builder", settings: NetworkDesign, weights: Weights, error_bars: bool) -> dict[str, str]:
    def dense(x: str, name: str) -> str:
        return graph.product(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def speakers_own(table: np.ndarray) -> str:
        """Speaker 0, the unknown, has zeros."""
        return graph.add("Gather", graph.constant(np.concatenate([np.zeros_like(table[:1]), table])), "speakers")

    hidden = dense("spliced", "input")
    if settings.speaker_input:
        hidden = graph.add("Add", hidden, speakers_own(weights["speakers.shifts"]))
    if settings.dense_layers:
        hidden = graph.add("Relu", hidden)
    for layer in range(settings.dense_layers - 1):
        hidden = graph.add("Relu", dense(hidden, f"lower.0.layers.{layer}"))
    for block in range(settings.layers):
        branch, convs = hidden, f"lower.{int(settings.dense_layers > 1)}.0.blocks.{block}.convs"
        for conv in range(settings.convs_per_block):
            branch = graph.add("Relu", graph.convolution(branch, unnest(f"{convs}.{conv}", weights), 2**block))
        hidden = graph.add("Relu", graph.add("Add", hidden, branch))
    outputs = {"trajectories": dense(hidden, "read_out")}
    if settings.speaker_input:
        read_outs = weights["speakers.read_outs"]
        weight = graph.add("Squeeze", speakers_own(read_outs[..., :-1]), graph.constant([0]))
        correction = graph.add("Gemm", hidden, weight, speakers_own(read_outs[..., -1]), transB=1)
        outputs["trajectories"] = graph.add("Add", outputs["trajectories"], correction)
    if error_bars:
        raw = dense(graph.add("Relu", dense(hidden, "log_deviations.hidden.layers.0")), "log_deviations.linear")
        limit = graph.constant(np.float32(LOG_DEVIATION_LIMIT))
        outputs["log_deviations"] = graph.add("Mul", graph.add("Tanh", graph.add("Div", raw, limit)), limit)
    return outputs


class _Builder:
    """Each method takes and gives the names of tensors."""

    def __init__(self) -> None:
        self.nodes, self.constants = list[NodeProto](), list[TensorProto]()
        self.pasts, self.next_pasts = list[ValueInfoProto](), list[ValueInfoProto]()

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"node_{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def product(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.add("Gemm", x, self.constant(weight.T), self.constant(bias))

    def convolution(self, x: str, weights: Weights, dilation: int) -> str:
        """Three taps that end at the frame."""
        length, direction = (weights[f"parametrizations.weight.original{part}"] for part in (0, 1))
        kernel = direction * (length / np.sqrt(np.sum(direction**2, axis=(1, 2), keepdims=True)))  # (out, in, taps)
        shape = [2 * dilation, kernel.shape[1]]
        self.pasts.append(_floats(f"past_{len(self.pasts)}", shape))
        rows = self.add("Concat", self.pasts[-1].name, x, axis=0)
        first, second, following = (
            self.add("Slice", rows, self.constant([start]), self.constant([stop]))
            for start, stop in ((0, -2 * dilation), (dilation, -dilation), (-2 * dilation, END))
        )
        self.next_pasts.append(_floats(following, shape))
        taps = self.add("Concat", first, second, x, axis=1)
        return self.product(taps, kernel.transpose(0, 2, 1).reshape(len(kernel), -1), weights["bias"])


def _floats(name: str, shape: list[Any]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
