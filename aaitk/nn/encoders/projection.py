"""The matrix products in which an encoder spends its time."""

from typing import Any

import torch
from torch import Tensor, nn

from aaitk.nn.fast import products


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(weight)
        return products.product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        products.require_first_order()
        return products.product(grad, ctx.saved_tensors[0].T), None, None


def frozen_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias. On the CPU, it spends no time on gradients of the weights."""
    if not products.applies_to(x):
        return nn.functional.linear(x, weight, bias)
    return (_FrozenLinear.apply if x.requires_grad else products.product)(x, weight, bias)


def recurring_count(rows: int, x: Tensor) -> int:
    """How many rows to compute from x when `rows` are needed."""
    return products.round_up(rows) if products.applies_to(x) else rows


def recurring(x: Tensor) -> Tensor:
    """x, with rows of zeros added where a recurring size is quicker."""
    return products.pad_rows(x) if products.applies_to(x) and products.round_up(len(x)) > len(x) else x


class Projection(nn.Module):
    """A linear layer of (frames, in) whose weights are yet to be loaded, with an optional low-rank update (LoRA)."""

    def __init__(self, in_dim: int, out_dim: int, lora_rank: int = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(out_dim, in_dim))
        self.bias = nn.Parameter(torch.zeros(out_dim))
        self.lora_down = nn.Parameter(torch.randn(in_dim, lora_rank) * in_dim**-0.5) if lora_rank else None
        self.lora_up = nn.Parameter(torch.zeros(lora_rank, out_dim)) if lora_rank else None

    def forward(self, x: Tensor) -> Tensor:
        if products.applies_to(x) and self.weight.requires_grad and torch.is_grad_enabled():
            y = products.linear(x, self.weight, self.bias)
        else:
            y = frozen_linear(x, self.weight, self.bias)
        if self.lora_down is None or self.lora_up is None:
            return y
        return y + x @ self.lora_down @ self.lora_up


class Convolution(Projection):
    """An unpadded convolution along (frames, channels), as one matrix product."""

    def __init__(self, in_dim: int, out_dim: int, kernel: int, stride: int) -> None:
        super().__init__(kernel * in_dim, out_dim)
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        frames = (x.shape[0] - self.kernel) // self.stride + 1
        starts = self.stride * torch.arange(recurring_count(frames, x), device=x.device).clamp(max=frames - 1)
        taps = starts[:, None] + torch.arange(self.kernel, device=x.device)
        spliced = x.index_select(0, taps.flatten()).reshape(-1, self.weight.shape[1])
        return super().forward(spliced)[:frames]
