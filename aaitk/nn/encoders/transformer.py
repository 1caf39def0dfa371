"""The transformer layer that all the families share, on packed (frames, width) batches."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from aaitk.nn.encoders.checkpoint import Architecture, DistanceBuckets
from aaitk.nn.linear import linear


class Projection(nn.Module):
    """A linear layer of (frames, in) whose weights are yet to be loaded, with an optional low-rank update (LoRA)."""

    def __init__(self, in_dim: int, out_dim: int, lora_rank: int = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(out_dim, in_dim))
        self.bias = nn.Parameter(torch.zeros(out_dim))
        self.lora_down = nn.Parameter(torch.randn(in_dim, lora_rank) * in_dim**-0.5) if lora_rank else None
        self.lora_up = nn.Parameter(torch.zeros(lora_rank, out_dim)) if lora_rank else None

    def forward(self, x: Tensor) -> Tensor:
        y = linear(x, self.weight, self.bias)
        if self.lora_down is None or self.lora_up is None:
            return y
        return y + x @ self.lora_down @ self.lora_up


def _by_head(x: Tensor, heads: int) -> Tensor:
    return x.reshape(x.shape[0], heads, -1)


class DistanceBias(nn.Module):
    """WavLM's learnt preference of each head for each distance: (heads, queries, keys)."""

    def __init__(self, buckets: DistanceBuckets, heads: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(buckets.count, heads))
        self.reach = buckets.max_distance
        # Each direction has half of the buckets. Half of those hold one distance each; the rest widen geometrically.
        side, exact = buckets.count // 2, buckets.count // 4
        distance = torch.arange(-self.reach, self.reach + 1)
        size = distance.abs()
        far = exact + (size.clamp(min=exact) / exact).log() / math.log(self.reach / exact) * (side - exact)
        bucket = torch.where(size < exact, size, far.long().clamp(max=side - 1)) + side * (distance > 0)
        self.bucket_of_distance = nn.Buffer(bucket, persistent=False)

    def forward(self, frames: int) -> Tensor:
        steps = torch.arange(frames, device=self.weight.device)
        distance = (steps - steps[:, None]).clamp(-self.reach, self.reach)
        return self.weight[self.bucket_of_distance].T[:, distance + self.reach]


class BiasGate(nn.Module):
    """How strongly each frame and head follows WavLM's distance bias: (frames, width) to (frames, heads)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = nn.Linear(width // heads, 8)
        self.scale = nn.Parameter(torch.empty(heads))

    def forward(self, x: Tensor) -> Tensor:
        gates = self.linear(_by_head(x, self.heads)).reshape(-1, self.heads, 2, 4).sum(3).sigmoid()
        return gates[..., 0] * (gates[..., 1] * self.scale - 1) + 2


class Attention(nn.Module):
    def __init__(self, architecture: Architecture, lora_rank: int) -> None:
        super().__init__()
        width, self.heads = architecture.width, architecture.heads
        self.query, self.key, self.value, self.out = (Projection(width, width, lora_rank) for _ in range(4))
        self.gate = BiasGate(width, self.heads) if architecture.buckets else None

    def forward(self, x: Tensor, lengths: Sequence[int] | None, bias: Tensor | None) -> Tensor:
        inputs = [self.query(x), self.key(x), self.value(x), *([self.gate(x)] if self.gate else [])]
        if lengths is None:
            return self.out(self._attend(bias, *inputs))
        utterances = zip(*(each.split(list(lengths)) for each in inputs), strict=True)
        return self.out(torch.cat([self._attend(bias, *utterance) for utterance in utterances]))

    def _attend(self, bias: Tensor | None, *inputs: Tensor) -> Tensor:
        query, key, value, *gate = (_by_head(each, self.heads).transpose(0, 1)[None] for each in inputs)
        if bias is not None:
            bias = gate[0] * bias[:, : query.shape[2], : query.shape[2]]
        return scaled_dot_product_attention(query, key, value, bias)[0].transpose(0, 1).flatten(1)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture, lora_rank: int) -> None:
        super().__init__()
        width, epsilon = architecture.width, architecture.norm_epsilon
        self.pre_norm = architecture.pre_norm
        self.attention = Attention(architecture, lora_rank)
        self.attention_norm = nn.LayerNorm(width, epsilon)
        self.expand = Projection(width, architecture.inner_width)
        self.contract = Projection(architecture.inner_width, width)
        self.dense_norm = nn.LayerNorm(width, epsilon)

    def forward(self, x: Tensor, lengths: Sequence[int] | None, bias: Tensor | None) -> Tensor:
        """Frames attend within each of the `lengths`, or to all if there are none."""
        if self.pre_norm:
            x = x + self.attention(self.attention_norm(x), lengths, bias)
            return x + self.contract(gelu(self.expand(self.dense_norm(x))))
        x = self.attention_norm(x + self.attention(x, lengths, bias))
        return self.dense_norm(x + self.contract(gelu(self.expand(x))))
