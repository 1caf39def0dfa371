"""One-way LSTM layers with a recurrent projection."""

from torch import nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.lstm import ProjectedLstm


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return ProjectedLstm(in_dim, settings.cells, settings.projection, layers), settings.projection
