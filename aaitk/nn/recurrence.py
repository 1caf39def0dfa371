"""One LSTM layer for a CPU without oneDNN, where torch's own records dozens of small operators for every frame.

Only the product with the recurrent weights and a few element-wise operators are left inside the loop over time. All
else, the weights' gradients included, is done once for the whole batch. There is no padding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

aten = torch.ops.aten


def lstm_layer(weights: Sequence[Tensor], x: Tensor, sizes: list[int]) -> Tensor:
    """By nn.LSTM's two weights and two biases. The rows of x and of the result are those of a `PackedSequence`."""
    return _Lstm.apply(sizes, x, *weights)


def _by_torch(sizes: list[int], x: Tensor, *weights: Tensor) -> Tensor:
    state = x.new_zeros(1, sizes[0], weights[1].shape[1])
    return torch.lstm(x, torch.tensor(sizes), (state, state), weights, True, 1, 0.0, True, False)[0]


def _output_gate_first(rows: Tensor) -> Tensor:
    """torch has the input, forget, cell and output gates in turn. This puts the three with a sigmoid together."""
    return rows.roll(len(rows) // 4, 0)


def _output_gate_last(rows: Tensor) -> Tensor:
    return rows.roll(-(len(rows) // 4), 0)


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sizes: list[int], x: Tensor, *weights: Tensor) -> Tensor:
        input_weight, hidden_weight, input_bias, hidden_bias = map(_output_gate_first, weights)
        recurrent, width = hidden_weight.T, hidden_weight.shape[1]
        gates = nn.functional.linear(x, input_weight, input_bias + hidden_bias)
        cells, squashed, outputs = (x.new_empty(len(x), width) for _ in range(3))
        cell_before = output_before = x.new_zeros(sizes[0], width)
        streams = gates, gates[:, : 3 * width], *gates.chunk(4, dim=1), cells, squashed, outputs
        steps = zip(sizes, *(each.split(sizes) for each in streams), strict=True)
        for size, summed, sigmoids, let_out, let_in, keep, new, cell, squashed_cell, output in steps:
            if size < cell_before.shape[0]:
                cell_before, output_before = cell_before[:size], output_before[:size]
            summed.addmm_(output_before, recurrent)
            sigmoids.sigmoid_()
            cell_before = torch.mul(keep, cell_before, out=cell).addcmul_(let_in, new.tanh_())
            output_before = torch.mul(let_out, torch.tanh(cell, out=squashed_cell), out=output)
        ctx.sizes = sizes
        ctx.save_for_backward(gates, cells, squashed, outputs, x, *weights)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        sizes, (gates, cells, squashed, outputs, x, *weights) = ctx.sizes, ctx.saved_tensors
        if torch.is_grad_enabled():  # a gradient of this gradient is wanted
            wanted = [each for each in (x, *weights) if each.requires_grad]
            found = iter(torch.autograd.grad(_by_torch(sizes, x, *weights), wanted, grad, create_graph=True))
            return None, *(next(found) if each.requires_grad else None for each in (x, *weights))
        input_weight, hidden_weight = map(_output_gate_first, weights[:2])
        first, width = sizes[0], cells.shape[1]
        before = torch.from_numpy(np.arange(first, len(x)) - np.repeat(np.array(sizes)[:-1], sizes[1:]))
        let_out, let_in, keep, new = gates.chunk(4, dim=1)

        # Each gate's slope, of the output for the first and of the cell for the others. The loop scales them in place.
        slopes = torch.empty_like(gates)
        of_let_out, of_let_in, of_keep, of_new = slopes.chunk(4, dim=1)
        aten.sigmoid_backward(squashed, let_out, grad_input=of_let_out)
        aten.sigmoid_backward(new, let_in, grad_input=of_let_in)
        aten.sigmoid_backward(cells.index_select(0, before), keep[first:], grad_input=of_keep[first:])
        of_keep[:first] = 0
        aten.tanh_backward(let_in, new, grad_input=of_new)

        cell_gates, through_cell = slopes[:, width:].unflatten(1, (3, width)), aten.tanh_backward(let_out, squashed)
        streams = grad.clone(memory_format=torch.contiguous_format), slopes, of_let_out, cell_gates, through_cell, keep
        all_cells, later = x.new_zeros(first, width), slopes[:0]
        steps = zip(sizes[::-1], *(each.split(sizes)[::-1] for each in streams), strict=True)
        for size, of_output, of_gates, of_output_gate, of_cell_gates, output_by_cell, kept in steps:
            if size == later.shape[0]:
                of_output.addmm_(later, hidden_weight)
            else:  # some utterances end here
                of_output[: len(later)].addmm_(later, hidden_weight)
                of_cell, for_each_gate = all_cells[:size], all_cells[:size, None]
            of_cell.addcmul_(of_output, output_by_cell)
            of_output_gate.mul_(of_output)
            of_cell_gates.mul_(for_each_gate)
            of_cell.mul_(kept)
            later = of_gates

        of_x = slopes @ input_weight if ctx.needs_input_grad[1] else None
        if not any(ctx.needs_input_grad[2:]):
            return None, of_x, None, None, None, None
        of_bias = slopes.sum(0)
        of_weights = slopes.T @ x, slopes[first:].T @ outputs.index_select(0, before), of_bias, of_bias
        return None, of_x, *map(_output_gate_last, of_weights)
