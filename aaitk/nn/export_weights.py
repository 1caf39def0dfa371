"""The weights of an exported graph: leaving them out, putting them back, and rounding them to 8 bits, with no torch.

ONNX Runtime's own quantiser is not used. Before 1.32 it fails on a transposed weight, and on Windows it fails in a
temporary folder whose path is not ASCII.
"""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from aaitk.io.onnx_graph import open_session

PREFIX = "network."  # the exporter names each weight as in the state dict, after this
SMALLEST_QUANTISED = 48  # matrices with a shorter side cost little, and include the read-out
# A spectrogram spans 80 dB. The others are 5% of Whisper's work, and in 8 bits would cause half of its error.
DELICATE = ("log_mel", "stem.convolutions.0.", "layers.0.attention.value.", "layers.0.attention.out.")
LARGEST_BYTE = 64  # greater weights can overflow the sums of some x86 processors


def without_weights(graph: onnx.ModelProto, names: Collection[str]) -> bytes:
    """It spoils `graph`. The weights keep their names and shapes."""
    for weight in graph.graph.initializer:
        if weight.name.removeprefix(PREFIX) in names:
            weight.ClearField("raw_data")
    return graph.SerializeToString()


def with_weights(outline: bytes, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    graph = onnx.load_from_string(outline)
    for weight in graph.graph.initializer:
        if (values := weights.get(weight.name.removeprefix(PREFIX))) is not None:
            weight.raw_data = values.astype(helper.tensor_dtype_to_np_dtype(weight.data_type), copy=False).tobytes()
    return graph


def finished(graph: onnx.ModelProto, int8: bool, metadata: Mapping[str, str]) -> bytes:
    """With its constants folded, which leaves each product's weights in plain view."""
    with tempfile.TemporaryDirectory() as folder:
        open_session(graph.SerializeToString(), folded=(path := Path(folder, "graph.onnx")))
        graph = onnx.load_from_string(path.read_bytes())
    if int8:
        _quantise(graph.graph)
    used = {node.domain for node in graph.graph.node}
    for unused in [each for each in graph.opset_import if each.domain not in used]:  # ONNX Runtime lists all it has
        graph.opset_import.remove(unused)
    helper.set_model_props(graph, dict(metadata))
    return graph.SerializeToString()


def _quantise(graph: onnx.GraphProto) -> None:
    """Weights are rounded now, with a scale for each output; activations are rounded as the graph runs."""
    weights = {weight.name: weight for weight in graph.initializer}
    nodes = [each for node in graph.node for each in _in_8_bits(node, weights)]
    nodes = list({node.output[0]: node for node in nodes}.values())  # products of one input share its rounding
    used = {name for node in nodes for name in node.input}
    kept = [weight for weight in weights.values() if weight.name in used]
    for field, content in (("node", nodes), ("initializer", kept), ("value_info", [])):
        graph.ClearField(field)
        getattr(graph, field).extend(content)


def _in_8_bits(node: NodeProto, weights: dict[str, TensorProto]) -> Iterator[NodeProto]:
    """What takes the node's place. Its new weights are added to `weights`."""
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "LSTM" and weights.keys() >= set(node.input[1:3]):
        (w, *of_w), (r, *of_r) = (_rounded(weights, name, transposed=True) for name in node.input[1:3])
        inputs = [node.input[0], w, r, *[*node.input, *[""] * 5][3:8], *of_w, *of_r]
        settings.pop("layout", None)
        yield helper.make_node("DynamicQuantizeLSTM", inputs, node.output, domain="com.microsoft", **settings)
    elif node.op_type in ("MatMul", "Gemm") and _is_worth_rounding(weights.get(node.input[1]), settings):
        (x, name, *bias), (y,) = filter(None, node.input), node.output
        weight, scales, zeros = _rounded(weights, name, transposed=bool(settings.get("transB")))
        yield helper.make_node("DynamicQuantizeLinear", [x], [f"{x}_bytes", f"{x}_scale", f"{x}_zero"])
        yield helper.make_node("MatMulInteger", [f"{x}_bytes", weight, f"{x}_zero", zeros], [f"{y}_whole"])
        yield helper.make_node("Cast", [f"{y}_whole"], [f"{y}_unscaled"], to=TensorProto.FLOAT)
        yield helper.make_node("Mul", [f"{x}_scale", scales], [f"{y}_scales"])
        yield helper.make_node("Mul", [f"{y}_unscaled", f"{y}_scales"], [f"{y}_product" if bias else y])
        yield from (helper.make_node("Add", [f"{y}_product", each], [y]) for each in bias)
    else:
        yield node


def _is_worth_rounding(weight: TensorProto | None, settings: Mapping[str, float]) -> bool:
    if weight is None or settings.get("transA") or settings.get("alpha", 1) != 1 or settings.get("beta", 1) != 1:
        return False
    is_large = len(weight.dims) == 2 and min(weight.dims) >= SMALLEST_QUANTISED
    return is_large and weight.data_type == TensorProto.FLOAT and not any(part in weight.name for part in DELICATE)


def _rounded(weights: dict[str, TensorProto], name: str, transposed: bool) -> list[str]:
    """The names of the weight as (..., inputs, outputs) bytes, and of each output's scale and zero."""
    values = numpy_helper.to_array(weights[name])
    values = values.mT if transposed else values
    scales = np.maximum(np.abs(values).max(axis=-2) / LARGEST_BYTE, np.finfo(np.float32).tiny)
    parts = np.rint(values / scales[..., None, :]).astype(np.int8), scales, np.zeros_like(scales, np.int8)
    names = [f"{name}{'_transposed' * transposed}_{part}" for part in ("bytes", "scales", "zeros")]
    weights.update(zip(names, map(numpy_helper.from_array, parts, names), strict=True))
    return names
