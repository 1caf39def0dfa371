"""Fully connected layers."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense, takes_cpu_kernels
from aaitk.nn.randomness import keep_mask, keep_probability


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return DenseStack(in_dim, [settings.width] * layers, settings.dense_dropout), settings.width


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
        if takes_cpu_kernels(x):
            return x * keep_mask(x, self.dropout).div_(keep_probability(self.dropout))
        return nn.functional.dropout(x, self.dropout)
