"""One-way LSTM layers with a recurrent projection."""

from torch import nn

from aaitk.config.system import NetworkSettings
from aaitk.nn.lstm import ProjectedLstm


def build(settings: NetworkSettings, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return ProjectedLstm(in_dim, settings.cells, settings.projection, layers), settings.projection
