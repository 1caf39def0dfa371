"""Fully connected layers."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense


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
            x = nn.functional.dropout(layer(x).relu(), self.dropout, self.training)
        return x
