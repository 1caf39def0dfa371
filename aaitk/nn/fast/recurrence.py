"""The two directions of an LSTM layer, which step through time-major packed frames and so spend nothing on padding."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from aaitk.nn.fast.process import side_by_side
from aaitk.nn.fast.products import pad_rows, product, require_first_order, weight_gradient

aten = torch.ops.aten


def _prepacked(weight: Tensor, batch: int) -> Tensor:
    """The weight in oneDNN's blocked form, which it would otherwise rebuild at every step."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), batch)


def _by_step(sizes: list[int], *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Each time step's rows of every tensor."""
    return list(zip(*(tensor[: sum(sizes)].split(sizes) for tensor in tensors), strict=True))


def _forward(sizes: list[int], x: Tensor, w_input: Tensor, w_hidden: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    """What `_backward` needs, ending with the output. One buffer holds the gates' inputs, values, then gradients."""
    frames, width = len(x), w_hidden.shape[1]
    x = pad_rows(x)
    gates = product(x, w_input, bias)
    gates[frames:] = 0
    cells, squashed, hidden = (x.new_empty(frames, width) for _ in range(3))
    packed = _prepacked(w_hidden, sizes[0])
    h = c = x.new_zeros(sizes[0], width)
    for now, i, f, g, o, c_out, tanh_c, h_out in _by_step(sizes, gates, *gates.chunk(4, 1), cells, squashed, hidden):
        size = now.shape[0]
        now.add_(product(h[:size], packed))
        g.add_(g)  # tanh(x) is 2 sigmoid(2x) - 1, and several times quicker that way
        now.sigmoid_()
        g.add_(g).sub_(1)
        c = torch.mul(f, c[:size], out=c_out).addcmul_(i, g)
        torch.add(c, c, out=tanh_c).sigmoid_().add_(tanh_c).sub_(1)
        h = torch.mul(o, tanh_c, out=h_out)
    return x, w_input, w_hidden, gates, cells, squashed, hidden


def _backward(sizes: list[int], grad: Tensor, *saved: Tensor) -> tuple[Tensor, ...]:
    """The gradients of `_forward`'s four tensors."""
    x, w_input, w_hidden, gates, cells, squashed, hidden = saved
    width = w_hidden.shape[1]
    packed = _prepacked(w_hidden.T, sizes[0])
    grad_h, grad_c, start = (x.new_zeros(sizes[0], width) for _ in range(3))
    earlier_hidden = x.new_zeros(len(x), width)
    steps = _by_step(sizes, gates, *gates.chunk(4, 1), squashed, grad, earlier_hidden)
    states = [(start, start), *_by_step(sizes, cells, hidden)[:-1]]
    for (now, i, f, g, o, tanh_c, from_above, h_before), (c, h) in zip(steps[::-1], states[::-1], strict=True):
        size = now.shape[0]
        dh = grad_h[:size].add_(from_above)
        dc = grad_c[:size].addcmul_(o, aten.tanh_backward(dh, tanh_c))
        di, df, dg, do = dc * g, dc * c[:size], dc * i, dh * tanh_c
        dc.mul_(f)
        aten.tanh_backward.grad_input(dg, g, grad_input=g)
        for slope, gate in ((di, i), (df, f), (do, o)):
            aten.sigmoid_backward.grad_input(slope, gate, grad_input=gate)
        dh.copy_(product(now, packed))
        h_before.copy_(h[:size])
    grad_x = product(gates, w_input.T)[: len(grad)]
    return grad_x, weight_gradient(gates, x), weight_gradient(gates, earlier_hidden), gates.sum(0)


def _halves(tensors: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    return tensors[: len(tensors) // 2], tensors[len(tensors) // 2 :]


class _TwoLstms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sizes: list[int], *inputs: Tensor) -> tuple[Tensor, Tensor]:
        first, second = side_by_side(*(partial(_forward, sizes, *own) for own in _halves(inputs)))
        ctx.sizes = sizes
        ctx.save_for_backward(*first, *second)
        return first[-1], second[-1]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        require_first_order()
        pairs = zip(grads, _halves(ctx.saved_tensors), strict=True)
        first, second = side_by_side(*(partial(_backward, ctx.sizes, grad, *saved) for grad, saved in pairs))
        return None, *first, *second


def two_lstms(inputs: Sequence[Tensor], weights: Sequence[Sequence[Tensor]], sizes: list[int]) -> Sequence[Tensor]:
    """Each time-major (total frames, in) to (total frames, cells), by nn.LSTM's two weights and biases of a direction.

    `sizes` holds the number of frames at each time step.
    """
    tensors = []
    for x, (w_input, w_hidden, b_input, b_hidden) in zip(inputs, weights, strict=True):
        tensors += [x, w_input, w_hidden, b_input + b_hidden]
    return _TwoLstms.apply(sizes, *tensors)
