"""More dense layers."""

from torch import nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.dense import DenseStack


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return DenseStack(in_dim, [settings.width] * layers, settings.dense_dropout), settings.width
