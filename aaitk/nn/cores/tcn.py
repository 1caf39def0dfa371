"""The temporal convolutional network of Sun, Huang, Wang and Zhang 2021: residual blocks of dilated convolutions."""

from typing import cast

import torch
from torch import Tensor, nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.layout import Chain, Layout
from aaitk.nn.linear import linear, padded_count, takes_cpu_kernels
from aaitk.nn.winograd import TAPS, Tiling, conv_relu_dropout


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    widen = [] if in_dim == settings.width else [DenseStack(in_dim, [settings.width])]
    stack = TcnStack(settings.width, layers, settings.convs_per_block, settings.dropout, settings.causal)
    return Chain([*widen, stack]), settings.width


class Kernel(nn.Module):
    """An nn.Conv1d's weights under weight norm, by the names that torch gives them. torch's own cannot be pickled."""

    def __init__(self, width: int) -> None:
        super().__init__()
        start = nn.Conv1d(width, width, TAPS)
        self.bias, self.parametrizations = cast(Tensor, start.bias), nn.Module()
        lengths = torch.norm_except_dim(start.weight.detach(), 2, 0)
        self.parametrizations.weight = nn.ParameterDict({"original0": lengths, "original1": start.weight})

    @property
    def weight(self) -> Tensor:
        """(out, in, taps)."""
        lengths, directions = cast(nn.ParameterDict, self.parametrizations.weight).values()
        return torch._weight_norm(directions, lengths)


class ResidualBlock(nn.Module):
    """Convolutions of one dilation, each with weight norm, ReLU and dropout; then ReLU of their sum with the input."""

    def __init__(self, width: int, dilation: int, convs: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.convs = nn.ModuleList(Kernel(width) for _ in range(convs))
        self.dilation, self.dropout, self.causal = dilation, dropout, causal

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        y, convs = x, cast(list[Kernel], self.convs)
        if self.training and layout is not None and takes_cpu_kernels(x):
            tiling = Tiling(layout, self.dilation, self.causal)
            for conv in convs:
                y = conv_relu_dropout(y, conv.weight, conv.bias, tiling, self.dropout)
        else:
            taps = self._taps(x, layout)
            for conv in convs:  # as one matrix product, which 8-bit integers can do too
                spliced = nn.functional.pad(y, (0, 0, 0, 1)).index_select(0, taps).reshape(-1, TAPS * x.shape[1])
                y = linear(spliced, conv.weight.mT.flatten(1), conv.bias)[: x.shape[0]]
                y = nn.functional.dropout(y.relu(), self.dropout, self.training)
        return (x + y).relu_()

    def _taps(self, x: Tensor, layout: Layout | None) -> Tensor:
        """The rows that each frame reads in turn. Outside its utterance, it reads the one after x's last."""
        frames = x.shape[0]
        own = torch.arange(padded_count(frames, x), device=x.device).clamp(max=frames - 1)[:, None]
        rows = own + self.dilation * (torch.arange(TAPS, device=x.device) - (2 if self.causal else 1))
        is_inside = (rows >= 0) & (rows < frames)
        if layout is not None:
            is_inside &= layout.utterance_of_frame[rows.clamp(0, frames - 1)] == layout.utterance_of_frame[own]
        return torch.where(is_inside, rows, frames).flatten()


class TcnStack(nn.Module):
    """Residual blocks with dilations 1, 2, 4 and so on: (frames, width) to (frames, width)."""

    def __init__(
        self, width: int, blocks: int = 6, convs_per_block: int = 2, dropout: float = 0.2, causal: bool = False
    ) -> None:
        super().__init__()
        self.blocks = Chain(ResidualBlock(width, 2**n, convs_per_block, dropout, causal) for n in range(blocks))

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        return self.blocks(x, layout)
