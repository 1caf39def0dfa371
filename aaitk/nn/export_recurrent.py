"""A plug-in's nn.GRU and nn.LSTM as ONNX's own operators, since torch's exporter ties them to the example's length."""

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


def in_onnx_order(gates: Tensor, mode: str) -> Tensor:
    """One direction's weight or bias, with ONNX's leading axis of directions."""
    order = GATES[mode]
    return gates.unflatten(0, (len(order), -1)).index_select(0, torch.tensor(order)).reshape(1, *gates.shape)


def _forward(rnn: Any, x: Tensor, hx: Any = None) -> Any:
    if hx is not None or not torch.onnx.is_in_onnx_export():
        return type(rnn).forward(rnn, x, hx)
    is_batch, ways, ends = x.dim() == 3, 1 + rnn.bidirectional, []
    x = x[:, None] if not is_batch else x.transpose(0, 1) if rnn.batch_first else x
    for first in range(0, len(rnn.all_weights), ways):
        results = [_one_way(rnn, rnn.all_weights[first + way], x, reverse=bool(way)) for way in range(ways)]
        x = torch.cat([result[0].squeeze(1) for result in results], dim=2)
        ends += [result[1:] for result in results]
    states = [torch.cat(each) if is_batch else torch.cat(each).squeeze(1) for each in zip(*ends, strict=True)]
    x = x.squeeze(1) if not is_batch else x.transpose(0, 1) if rnn.batch_first else x
    return x, tuple(states) if rnn.mode == "LSTM" else states[0]


def _one_way(rnn: Any, weights: list[Tensor], x: Tensor, reverse: bool) -> list[Tensor]:
    """From (steps, batch, in_dim): the (steps, 1, batch, cells) output, and each (1, batch, cells) last state."""
    w_input, w_hidden, *biases = (in_onnx_order(each, rnn.mode) for each in weights)
    inputs = [x, w_input, w_hidden, *([torch.cat(biases, dim=1)] if biases else [])]
    settings = {"hidden_size": rnn.hidden_size, "direction": "reverse" if reverse else "forward"}
    if rnn.mode == "GRU":
        settings["linear_before_reset"] = 1  # as torch computes it
    state = (1, x.shape[1], rnn.hidden_size)
    shapes = [(x.shape[0], *state), *[state] * (2 if rnn.mode == "LSTM" else 1)]
    dtypes = [x.dtype] * len(shapes)
    return list(torch.onnx.ops.symbolic_multi_out(rnn.mode, inputs, settings, dtypes=dtypes, shapes=shapes))
