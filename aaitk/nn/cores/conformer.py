"""The Conformer of Gulati et al. 2020, with attention to nearby frames only, so that its cost is linear in time.

Attention knows only how far apart two frames are, and layer norm takes the place of batch norm. So a frame's output
depends neither on the rest of its batch nor on where it lies in a long recording.
"""

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn
from torch.nn import functional

from aaitk.config.base import Settings
from aaitk.config.design import NetworkDesign
from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense, padded_count

UNHEARD = -1e4  # added to an attention score; finite in float16


class Options(Settings):
    heads: int = Field(default=4, ge=1, le=64)
    context: int = Field(default=32, ge=1, le=1000)  # frames on each side that one layer attends to
    kernel: int = Field(default=15, ge=1, le=255)  # frames of the depthwise convolution
    expansion: int = Field(default=4, ge=1, le=16)  # of the width, inside the feed-forward modules

    @field_validator("kernel")
    @classmethod
    def _has_a_centre(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError(f"a kernel is centred on its frame, so give an odd number, such as {kernel + 1}")
        return kernel


def build(settings: NetworkDesign, in_dim: int, layers: int, options: Options) -> tuple[nn.Module, int]:
    return Conformer(in_dim, settings.width, layers, settings.dropout, options), settings.width


def reach(layers: int, options: Options) -> int:
    return layers * (options.context + options.kernel // 2)


class Band:
    """Who attends to whom. The rows are cut into blocks of `context`; each hears itself and the block on each side."""

    def __init__(self, context: int, x: Tensor, layout: Layout | None) -> None:
        frames = x.shape[0]
        # Never fewer than two blocks: an export would take a single one for the rule.
        starts = context * torch.arange(frames // context + 2, device=x.device)[:, None]
        own, near = torch.arange(context, device=x.device), torch.arange(-context, 2 * context, device=x.device)
        queries, keys = starts + own, starts + near  # (blocks, context) and (blocks, 3 x context) rows
        distances = near - own[:, None]
        is_heard = (distances.abs() <= context) & ((keys >= 0) & (keys < frames))[:, None]
        self.queries, self.keys = queries.clamp(max=frames - 1), keys.clamp(0, frames - 1)
        if layout is not None:
            utterance = layout.utterance_of_frame
            is_heard &= utterance[self.queries][:, :, None] == utterance[self.keys][:, None]
        self.mask = torch.where(is_heard, 0.0, UNHEARD)[:, None]  # (blocks, 1, context, 3 x context)
        self.distances = distances.clamp(-context, context) + context  # (context, 3 x context), from 0
        self.rows = torch.arange(frames, device=x.device)


class Attention(nn.Module):
    """Each head learns a bias for every distance. They start as slopes, from steep to nearly flat."""

    def __init__(self, width: int, heads: int, context: int) -> None:
        super().__init__()
        self.heads, self.size = heads, -(-width // heads)
        self.norm, inner = nn.LayerNorm(width), heads * self.size
        self.query, self.key, self.value = Dense(width, inner), Dense(width, inner, bias=False), Dense(width, inner)
        self.output = Dense(inner, width)
        slopes = 2 ** (-8 * torch.arange(1, heads + 1) / heads)
        self.distance_bias = nn.Parameter(-slopes[:, None] * torch.arange(-context, context + 1).abs())

    def forward(self, x: Tensor, band: Band) -> Tensor:
        x = self.norm(x)
        queries = self._blocks(self.query(x) * self.size**-0.5, band.queries)
        keys, values = self._blocks(self.key(x), band.keys), self._blocks(self.value(x), band.keys)
        scores = queries @ keys.mT + self.distance_bias[:, band.distances] + band.mask
        heard = (scores.softmax(dim=-1) @ values).transpose(1, 2).reshape(-1, self.heads * self.size)
        return self.output(heard.index_select(0, band.rows))

    def _blocks(self, x: Tensor, rows: Tensor) -> Tensor:
        """(frames, heads x size) to (blocks, heads, rows of a block, size)."""
        return x.index_select(0, rows.flatten()).reshape(-1, rows.shape[1], self.heads, self.size).transpose(1, 2)


class Convolution(nn.Module):
    """A gate, then a depthwise convolution that hears zeros beyond its utterance."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), Dense(width, 2 * width), nn.GLU())
        self.depthwise = nn.Linear(kernel, width)  # its weights alone; DDP dislikes a Conv2d's channels-last gradient
        self.output = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), Dense(width, width))
        self.gap = kernel // 2

    def forward(self, x: Tensor, layout: Layout | None) -> Tensor:
        x = self.gate(x)
        if layout is None:
            return self.output(self._along_time(x))
        rows = layout.spaced_rows(self.gap)
        spaced = x.new_zeros(padded_count(len(x) + self.gap * len(layout.lengths), x), x.shape[1])
        return self.output(self._along_time(spaced.index_copy(0, rows, x)).index_select(0, rows))

    def _along_time(self, x: Tensor) -> Tensor:
        """As an image of one line with its channels last, which needs no copy."""
        width, image = x.shape[1], x[None, None].permute(0, 3, 1, 2)
        kernels = self.depthwise.weight.view(width, 1, 1, -1)
        if x.is_cuda:  # channels last would go to cuDNN, which is slow to plan for each new length
            image = image.contiguous()
        y = functional.conv2d(image, kernels, self.depthwise.bias, padding=(0, self.gap), groups=width)
        return y.permute(0, 2, 3, 1).reshape(-1, width)


class FeedForward(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = Dense(width, expansion * width), Dense(expansion * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(functional.silu(self.up(self.norm(x))))


class Block(nn.Module):
    def __init__(self, width: int, drop_rate: float, options: Options) -> None:
        super().__init__()
        self.before, self.after = FeedForward(width, options.expansion), FeedForward(width, options.expansion)
        self.attention = Attention(width, options.heads, options.context)
        self.convolution = Convolution(width, options.kernel)
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(drop_rate)

    def forward(self, x: Tensor, band: Band, layout: Layout | None) -> Tensor:
        x = x.add(self.dropout(self.before(x)), alpha=0.5)
        x = x + self.dropout(self.attention(x, band))
        x = x + self.dropout(self.convolution(x, layout))
        return self.norm(x.add(self.dropout(self.after(x)), alpha=0.5))


class Conformer(nn.Module):
    """(frames, in_dim) to (frames, width)."""

    def __init__(self, in_dim: int, width: int, layers: int, drop_rate: float, options: Options) -> None:
        super().__init__()
        self.widen = nn.Identity() if in_dim == width else Dense(in_dim, width)
        self.blocks = nn.ModuleList(Block(width, drop_rate, options) for _ in range(layers))
        self.context = options.context

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        x, band = self.widen(x), Band(self.context, x, layout)
        for block in self.blocks:
            x = block(x, band, layout)
        return x
