"""TCN blocks rewritten for running one utterance, once their weights are final."""

from typing import cast

import torch
from torch import Tensor, nn

from aaitk.nn.encoders.projection import frozen_linear, recurring_count
from aaitk.nn.fast.winograd import INPUT_TRANSFORM, OUTPUT_TRANSFORM, POINTS, TAP_TRANSFORM, TAPS, TILE
from aaitk.nn.layout import Chain, Layout
from aaitk.nn.tcn import ResidualBlock, TcnStack

NARROW = 128  # channels, up to which Winograd's transforms cost more than they save


def _rows(x: Tensor, numbers: Tensor) -> Tensor:
    """Rows of (frames, width). Row number `frames` is all zeros."""
    return torch.cat([x, torch.zeros_like(x[:1])]).index_select(0, numbers)


class _Block(nn.Module):
    """A residual block on (frames, width), with its weight norm applied once and for all."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.dilation, self.past = block.dilation, 2 if block.causal else 1
        convs = cast(list[nn.Conv1d], block.convs)
        self.biases = nn.ParameterList(cast(Tensor, conv.bias).detach() for conv in convs)
        self.kernels = nn.ModuleList(nn.ParameterList(self._matrices(conv.weight.detach())) for conv in convs)

    def _matrices(self, weight: Tensor) -> list[Tensor]:
        raise NotImplementedError


class SplicedBlock(_Block):
    """Each convolution is one matrix product, which 8-bit integers can do. A narrow block is quickest so, too."""

    def _matrices(self, weight: Tensor) -> list[Tensor]:
        return [weight.transpose(1, 2).flatten(1)]

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        frames = x.shape[0]
        rows = torch.arange(recurring_count(frames, x))
        taps = (rows[:, None] + self.dilation * (torch.arange(TAPS) - self.past)).flatten()
        taps = torch.where((taps >= 0) & (taps < frames), taps, frames)
        y = x
        for (kernel,), bias in zip(cast(list[list[Tensor]], self.kernels), self.biases, strict=True):
            y = frozen_linear(_rows(y, taps).reshape(-1, kernel.shape[1]), kernel, bias)[:frames].relu()
        return (x + y).relu()


class WinogradBlock(_Block):
    """The method of `fast.winograd`, in operators that ONNX has. It is too delicate for 8 bits."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__(block)
        self.to_points = nn.Buffer(torch.tensor(INPUT_TRANSFORM, dtype=torch.float32).contiguous())
        self.to_frames = nn.Buffer(torch.tensor(OUTPUT_TRANSFORM.T, dtype=torch.float32).contiguous())

    def _matrices(self, weight: Tensor) -> list[Tensor]:
        return [kernel.contiguous() for kernel in torch.einsum("pt,oit->poi", TAP_TRANSFORM, weight)]

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        inputs, outputs = self._tiling(x)
        y, width = x, len(self.biases[0])
        for kernels, bias in zip(cast(list[list[Tensor]], self.kernels), self.biases, strict=True):
            at_points = (self.to_points @ _rows(y, inputs).reshape(POINTS, -1)).reshape(POINTS, -1, width)
            biases = [bias] + [None] * (POINTS - 1)  # the first point reaches every output with weight 1
            products = torch.cat(list(map(frozen_linear, at_points.unbind(), kernels, biases)))
            y = (self.to_frames @ products.reshape(POINTS, -1)).reshape(-1, width).index_select(0, outputs).relu()
        return (x + y).relu()

    def _tiling(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The frame at each (position, tile) of the input, and each frame's row in the (position, tile) outputs."""
        frames, dilation = x.shape[0], self.dilation
        period = (frames + dilation - 1) // dilation + self.past  # the zeros before a chain, and the chain
        tiles = recurring_count((dilation * period + TILE - 1) // TILE, x)
        slots = (torch.arange(POINTS)[:, None] + TILE * torch.arange(tiles)).flatten()
        chain, frame = slots // period, torch.arange(frames)
        frame_at = (slots - chain * period - self.past) * dilation + chain
        place = frame % dilation * period + frame // dilation
        is_frame = (chain < dilation) & (frame_at >= 0) & (frame_at < frames)
        return torch.where(is_frame, frame_at, frames), place % TILE * tiles + place // TILE


def freeze(network: nn.Module, for_int8: bool = False) -> None:
    """Rewrites every TCN in the network. From then on, it takes one utterance at a time, on the CPU."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, TcnStack):
                blocks = cast(list[ResidualBlock], child.blocks)
                is_narrow = child.width <= NARROW
                setattr(parent, name, Chain(map(SplicedBlock if for_int8 or is_narrow else WinogradBlock, blocks)))
