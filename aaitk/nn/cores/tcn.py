"""Residual blocks of dilated convolutions."""

from torch import nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.dense import DenseStack
from aaitk.nn.layout import Chain
from aaitk.nn.tcn import TcnStack


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    widen = [] if in_dim == settings.width else [DenseStack(in_dim, [settings.width])]
    stack = TcnStack(settings.width, layers, settings.convs_per_block, settings.dropout, settings.causal)
    return Chain([*widen, stack]), settings.width
