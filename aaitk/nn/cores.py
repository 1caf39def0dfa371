"""The layers that `network.type` chooses between the dense layers and the read-out."""

from collections.abc import Callable

from torch import Tensor, nn

from aaitk.config.system import NetworkSettings
from aaitk.nn.dense import DenseStack
from aaitk.nn.layout import Layout
from aaitk.nn.lstm import Blstm, ProjectedLstm
from aaitk.nn.tcn import TcnStack


class Chain(nn.ModuleList):
    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        for module in self:
            x = module(x, layout)
        return x


def _tcn(settings: NetworkSettings, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    widen = [] if in_dim == settings.width else [DenseStack(in_dim, [settings.width])]
    return Chain(
        [*widen, TcnStack(settings.width, layers, settings.convs_per_block, settings.dropout, settings.causal)]
    ), settings.width


def _blstm(settings: NetworkSettings, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return Blstm(in_dim, settings.cells, layers), 2 * settings.cells


def _lstm(settings: NetworkSettings, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return ProjectedLstm(in_dim, settings.cells, settings.projection, layers), settings.projection


def _dense(settings: NetworkSettings, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return DenseStack(in_dim, [settings.width] * layers, settings.dense_dropout), settings.width


# Each takes the input's width and a number of layers, and gives the module and its output's width.
CORES: dict[str, Callable[[NetworkSettings, int, int], tuple[nn.Module, int]]] = {
    "tcn": _tcn,
    "blstm": _blstm,
    "lstm": _lstm,
    "dense": _dense,
}
