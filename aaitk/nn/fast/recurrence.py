"""An LSTM layer that steps through time-major packed frames, so that no work goes into padding."""

from typing import Any

import torch
from torch import Tensor

from aaitk.nn.fast.products import Linear, product, weight_gradient

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)  # nn.LSTM's order of gates


def _prepacked(weight: Tensor, batch: int) -> Tensor:
    """The weight in oneDNN's blocked form, which it would otherwise rebuild at every step."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), batch)


def _tanh_(x: Tensor) -> Tensor:
    """In place, by way of the sigmoid, which is several times quicker than MKL's tanh."""
    return x.add_(x).sigmoid_().mul_(2).sub_(1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
        width = weight.shape[1]
        gates = drive.view(-1, 4, width).clone()
        cells, squashed, hidden = (drive.new_empty(len(drive), width) for _ in range(3))
        packed = _prepacked(weight, sizes[0])
        h = c = drive.new_zeros(sizes[0], width)
        for size, now, c_out, tanh_c, h_out in zip(
            sizes, *(part.split(sizes) for part in (gates, cells, squashed, hidden)), strict=True
        ):
            i, f, g, o = now.add_(product(h[:size], packed).view_as(now)).unbind(1)
            g.add_(g)
            now.sigmoid_()
            g.add_(g).sub_(1)
            c = torch.mul(f, c[:size], out=c_out).addcmul_(i, g)
            h = torch.mul(o, _tanh_(tanh_c.copy_(c)), out=h_out)
        ctx.sizes = sizes
        ctx.save_for_backward(weight, gates, cells, squashed, hidden)
        return hidden

    @staticmethod
    def backward(ctx: Any, grad_hidden: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, gates, cells, squashed, hidden = ctx.saved_tensors
        sizes, aten = ctx.sizes, torch.ops.aten
        grad = torch.empty_like(gates)
        packed = _prepacked(weight.T, sizes[0])
        grad_h, grad_c, start = (gates.new_zeros(sizes[0], weight.shape[1]) for _ in range(3))
        earlier_cells = (start, *cells.split(sizes)[:-1])
        steps = zip(sizes, earlier_cells, *(p.split(sizes) for p in (gates, squashed, grad_hidden, grad)), strict=True)
        for size, c, now, tanh_c, from_above, out in reversed(list(steps)):
            i, f, g, o = now.unbind(1)
            grad_i, grad_f, grad_g, grad_o = out.unbind(1)
            dh = grad_h[:size].add_(from_above)
            dc = grad_c[:size].addcmul_(o, aten.tanh_backward(dh, tanh_c))
            aten.sigmoid_backward.grad_input(dc * g, i, grad_input=grad_i)
            aten.sigmoid_backward.grad_input(dc * c[:size], f, grad_input=grad_f)
            aten.tanh_backward.grad_input(dc * i, g, grad_input=grad_g)
            aten.sigmoid_backward.grad_input(dh * tanh_c, o, grad_input=grad_o)
            dc.mul_(f)
            dh.copy_(product(out.flatten(1), packed))
        earlier_hidden = torch.cat([h[:size] for h, size in zip((start, *hidden.split(sizes)), sizes, strict=False)])
        return grad.flatten(1), weight_gradient(grad.flatten(1), earlier_hidden), None


def lstm(x: Tensor, weights: list[Tensor], sizes: list[int]) -> Tensor:
    """Time-major (total frames, in) to (total frames, cells), with nn.LSTM's four weights and biases of one layer.

    `sizes` holds the number of frames at each time step.
    """
    input_weight, hidden_weight, input_bias, hidden_bias = weights
    return _Recurrence.apply(Linear.apply(x, input_weight, input_bias + hidden_bias), hidden_weight, sizes)
