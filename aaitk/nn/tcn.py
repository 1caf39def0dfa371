"""The temporal convolutional network of Sun, Huang, Wang and Zhang 2021."""

from typing import cast

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from aaitk.nn.fast import products, winograd
from aaitk.nn.layout import Layout

TAPS = 3
LENGTH_MULTIPLE = 512  # cuDNN plans anew for each length, so keep the lengths few


class ResidualBlock(nn.Module):
    """Convolutions of one dilation, each with weight norm, ReLU and dropout; then ReLU of their sum with the input."""

    def __init__(self, width: int, dilation: int, convs: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.convs = nn.ModuleList(weight_norm(nn.Conv1d(width, width, TAPS, dilation=dilation)) for _ in range(convs))
        self.dilation, self.dropout, self.causal = dilation, dropout, causal
        self.padding = (2 * dilation, 0) if causal else (dilation, dilation)

    def forward(self, x: Tensor, is_frame: Tensor | None = None) -> Tensor:
        """(1, width, rows) by plain operators. Rows where `is_frame` is false stay zero."""
        y = x
        for conv in self.convs:
            y = nn.functional.dropout(conv(nn.functional.pad(y, self.padding)).relu(), self.dropout, self.training)
            if is_frame is not None:
                y = y * is_frame
        return (x + y).relu()

    def fast_forward(self, x: Tensor, layout: Layout) -> Tensor:
        """(total frames, width) by the fast path."""
        tiling = winograd.Tiling(layout, self.dilation, self.causal)
        dropout = self.dropout if self.training else 0.0
        y = x
        for conv in cast(list[nn.Conv1d], self.convs):
            y = winograd.conv_relu_dropout(y, conv.weight, cast(Tensor, conv.bias), tiling, dropout)
        return (x + y).relu_()


class TcnStack(nn.Module):
    """Residual blocks with dilations 1, 2, 4 and so on: (frames, width) to (frames, width)."""

    def __init__(
        self, width: int, blocks: int = 6, convs_per_block: int = 2, dropout: float = 0.2, causal: bool = False
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(ResidualBlock(width, 2**n, convs_per_block, dropout, causal) for n in range(blocks))
        self.width = width
        self._gap = 2**blocks  # the furthest that any one convolution reaches

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if layout is None:
            return self._plain(x)
        if products.applies_to(x):
            for block in cast(list[ResidualBlock], self.blocks):
                x = block.fast_forward(x, layout)
            return x
        return self._spaced(x, layout)

    def _plain(self, x: Tensor, is_frame: Tensor | None = None) -> Tensor:
        x = x.T[None]
        for block in self.blocks:
            x = block(x, is_frame)
        return x[0].T

    def _spaced(self, x: Tensor, layout: Layout) -> Tensor:
        """Runs the batch as one long utterance, with enough zeros between its parts to keep them apart."""
        rows = layout.spaced_rows(self._gap)
        length = -(-(len(x) + self._gap * len(layout.lengths)) // LENGTH_MULTIPLE) * LENGTH_MULTIPLE
        spaced = x.new_zeros(length, x.shape[1]).index_copy(0, rows, x)
        return self._plain(spaced, x.new_zeros(length).index_fill(0, rows, 1)).index_select(0, rows)
