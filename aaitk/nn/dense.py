"""Fully connected layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from aaitk.nn.fast import products
from aaitk.nn.fast.dropout import keep_mask, keep_probability
from aaitk.nn.layout import Layout


class Dense(nn.Linear):
    """nn.Linear, by the quickest route that the device has."""

    def __init__(self, in_dim: int, out_dim: int) -> None:
        super().__init__(in_dim, out_dim)

    def forward(self, x: Tensor) -> Tensor:
        is_quicker = products.PREFERS_ONEDNN or torch.is_grad_enabled()
        if is_quicker and products.applies_to(x) and x.dim() == 2 and len(x):
            return products.linear(x, self.weight, self.bias)
        return super().forward(x)


class DenseStack(nn.Module):
    """Dense layers of the given widths, each followed by ReLU and dropout."""

    def __init__(self, in_dim: int, widths: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(*shape) for shape in pairwise((in_dim, *widths)))
        self.dropout = dropout

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        for layer in self.layers:
            x = layer(x).relu()
            if self.training and self.dropout:
                x = self._drop(x)
        return x

    def _drop(self, x: Tensor) -> Tensor:
        if products.applies_to(x):
            return x * keep_mask(x, self.dropout).div_(keep_probability(self.dropout))
        return nn.functional.dropout(x, self.dropout)
