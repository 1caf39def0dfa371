"""Bidirectional LSTM layers."""

import torch
from torch import Tensor, nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.cores.lstm import as_packed_sequence, one_way
from aaitk.nn.layout import Layout


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return Blstm(in_dim, settings.cells, layers), 2 * settings.cells


class Blstm(nn.Module):
    """(frames, in_dim) to (frames, 2 x cells)."""

    def __init__(self, in_dim: int, cells: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_dim, cells, layers, bidirectional=True)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if torch.compiler.is_dynamo_compiling():  # which would unroll every frame
            return torch.compiler.disable(self.forward)(x, layout)
        if x.is_cuda:
            return as_packed_sequence(self.lstm, x, layout)
        directions = self.lstm.all_weights
        for forwards, backwards in zip(directions[::2], directions[1::2], strict=True):
            x = torch.cat([one_way(forwards, x, layout), one_way(backwards, x, layout, reverse=True)], dim=1)
        return x
