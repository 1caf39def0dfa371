"""GRUs and LSTMs as ONNX's own operators, since torch's exporter ties them to the example's length."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

GATES = {"GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}  # torch's, in ONNX's order


def keep_recurrences_whole(network: nn.Module) -> None:
    """Changes only what the exporter sees: the network itself computes as before."""
    for module in network.modules():
        if type(module) in (nn.GRU, nn.LSTM) and not module.proj_size:
            module.forward = partial(_forward, module)


def _forward(rnn: Any, x: Tensor, hx: Any = None) -> Any:
    if hx is not None or not torch.onnx.is_in_onnx_export():
        return type(rnn).forward(rnn, x, hx)
    is_batch, ways, ends = x.dim() == 3, 1 + rnn.bidirectional, []
    x = x[:, None] if not is_batch else x.transpose(0, 1) if rnn.batch_first else x
    for first in range(0, len(rnn.all_weights), ways):
        results = [onnx_layer(rnn.mode, rnn.all_weights[first + way], x, reverse=bool(way)) for way in range(ways)]
        x = torch.cat([result[0].squeeze(1) for result in results], dim=2)
        ends += [result[1:] for result in results]
    states = [torch.cat(each) if is_batch else torch.cat(each).squeeze(1) for each in zip(*ends, strict=True)]
    x = x.squeeze(1) if not is_batch else x.transpose(0, 1) if rnn.batch_first else x
    return x, tuple(states) if rnn.mode == "LSTM" else states[0]


def onnx_layer(mode: str, weights: Sequence[Tensor], x: Tensor, reverse: bool = False) -> list[Tensor]:
    """From (steps, batch, in_dim): the (steps, 1, batch, cells) output, and each (1, batch, cells) last state."""
    cells, order = weights[1].shape[1], torch.tensor(GATES[mode])
    w_input, w_hidden, *biases = (
        each.unflatten(0, (-1, cells)).index_select(0, order).reshape(1, *each.shape) for each in weights
    )
    inputs = [x, w_input, w_hidden, *([torch.cat(biases, dim=1)] if biases else [])]
    settings: dict[str, Any] = {"hidden_size": cells, "direction": "reverse" if reverse else "forward"}
    if mode == "GRU":
        settings["linear_before_reset"] = 1  # as torch computes it
    state = (1, x.shape[1], cells)
    shapes = [(x.shape[0], *state), *[state] * (2 if mode == "LSTM" else 1)]
    return list(
        torch.onnx.ops.symbolic_multi_out(mode, inputs, settings, dtypes=[x.dtype] * len(shapes), shapes=shapes)
    )
