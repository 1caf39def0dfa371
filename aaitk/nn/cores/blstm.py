"""Bidirectional LSTM layers."""

from torch import nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.lstm import Blstm


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return Blstm(in_dim, settings.cells, layers), 2 * settings.cells
