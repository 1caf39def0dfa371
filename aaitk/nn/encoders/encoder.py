"""A pretrained speech encoder, run only as deep as needed, with one output for each of the toolkit's frames.

A family's stem turns one utterance's (samples,) into (encoder frames, width), with frame k centred
`first_centre + k x stride` samples after the start. All families share the transformer layer, on packed batches.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, scaled_dot_product_attention

from aaitk.config.design import EncoderDesign
from aaitk.config.system import EncoderSettings
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT
from aaitk.errors import AaitkError
from aaitk.nn.encoders.checkpoint import Architecture, DistanceBuckets, MelStemShape, WaveStemShape, read_published
from aaitk.nn.layout import Layout
from aaitk.nn.linear import linear, pad_rows, padded_count, without_autocast

_BINS = FRAME_LENGTH // 2 + 1
_PIECE = math.gcd(FRAME_LENGTH, FRAME_SHIFT)  # samples; gathering whole pieces is far quicker than single ones


class Encoder(nn.Module):
    """Whisper, wav2vec2, HuBERT or WavLM, without dropout or masking. Its weights are unset until they are loaded."""

    def __init__(self, settings: EncoderSettings | EncoderDesign, architecture: Mapping[str, Any]) -> None:
        super().__init__()
        try:
            shape = Architecture.model_validate(architecture)
        except ValidationError as error:
            raise AaitkError(f"{settings.name}: the encoder's description is damaged; get the model again") from error
        if settings.depth > shape.layers:
            raise AaitkError(f"{settings.name}: there is no layer {settings.depth}; choose from 1 to {shape.layers}")
        self.chosen, self.architecture = settings.layers, shape.model_dump(mode="json")
        self.dim = shape.width * len(self.chosen)
        self.stem = MelStem(shape.stem, shape) if isinstance(shape.stem, MelStemShape) else WaveStem(shape.stem, shape)
        self.distance_bias = DistanceBias(shape.buckets, shape.heads) if shape.buckets else None
        fixed = settings.depth - settings.tuned_layers
        self.layers = nn.ModuleList(Layer(shape, settings.lora_rank * (n < fixed)) for n in range(settings.depth))
        is_whole = settings.depth == shape.layers
        self.final_norm = (
            nn.LayerNorm(shape.width, shape.norm_epsilon) if is_whole and shape.pre_norm else nn.Identity()
        )
        for name, parameter in self.named_parameters():
            parameter.requires_grad_("lora_" in name)
        self.layers[fixed:].requires_grad_()

    @classmethod
    def pretrained(cls, settings: EncoderSettings | EncoderDesign) -> Self:
        """With the published weights, from a folder or from what `source.fetch` downloaded."""
        architecture, weights = read_published(settings.name, settings.depth, settings.revision)
        encoder = cls(settings, architecture.model_dump())
        state = {name: torch.from_numpy(weights[name]) for name in encoder.state_dict() if "lora_" not in name}
        try:
            encoder.load_state_dict(state, strict=False)
        except RuntimeError as error:
            raise AaitkError(f"{settings.name}: its weights do not fit its config.json; download it again") from error
        return encoder

    def forward(self, rows: Tensor, layout: Layout | None = None, stride: int = 1) -> Tensor:
        """(frames, 160) samples, the 10 ms around each frame's centre, to (frames, dim).

        Each of the layout's lengths, or without one all the rows, is one window.
        With a `stride`, only every `stride`-th frame of each window is given, from its first.
        """
        if layout is None:
            return self._on_the_clock(self._transform([self.stem(rows.flatten())])[0], rows.shape[0], stride)
        clips = [clip for clip in rows.split(list(layout.lengths)) if len(clip)]
        pairs = zip(self._transform([self.stem(clip.flatten()) for clip in clips]), clips, strict=True)
        return torch.cat([self._on_the_clock(state, len(clip), stride) for state, clip in pairs])

    @torch.no_grad()
    def encode(self, rows: np.ndarray) -> np.ndarray:
        """One window's features, for a network to train on."""
        return self(torch.tensor(rows, device=next(self.parameters()).device)).cpu().numpy()

    def _transform(self, clips: Sequence[Tensor]) -> Sequence[Tensor]:
        """Each clip's (encoder frames, width) to the chosen layers' (encoder frames, dim)."""
        packed = torch.cat(list(clips))
        x = pad_rows(packed)
        lengths = [clip.shape[0] for clip in clips]
        if x is not packed:
            lengths.append(len(x) - len(packed))  # the added rows attend to each other only
        bias = self.distance_bias(max(lengths)) if self.distance_bias else None
        states = []
        for layer in self.layers:
            x = layer(x, lengths if len(lengths) > 1 else None, bias)
            states.append(x)
        states[-1] = self.final_norm(x)
        joined = torch.cat([states[number - 1] for number in self.chosen], dim=1)
        return joined.split(lengths)[: len(clips)] if len(lengths) > 1 else [joined]

    def _on_the_clock(self, states: Tensor, frames: int, stride: int) -> Tensor:
        """Interpolates to the centre of each input row. The last state is held."""
        rows = torch.arange(frames, device=states.device)[::stride]
        samples = FRAME_SHIFT * rows + (FRAME_SHIFT // 2 - self.stem.first_centre)
        before = samples // self.stem.stride
        share = (samples - before * self.stem.stride).to(states.dtype) / self.stem.stride
        left, right = (states.index_select(0, at.clamp(max=states.shape[0] - 1)) for at in (before, before + 1))
        return torch.addcmul(left, right - left, share[:, None])  # an exported `lerp` takes twice as long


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


class Convolution(Projection):
    """An unpadded convolution along (frames, channels), as one matrix product."""

    def __init__(self, in_dim: int, out_dim: int, kernel: int, stride: int) -> None:
        super().__init__(kernel * in_dim, out_dim)
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        frames = (x.shape[0] - self.kernel) // self.stride + 1
        starts = self.stride * torch.arange(padded_count(frames, x), device=x.device).clamp(max=frames - 1)
        taps = starts[:, None] + torch.arange(self.kernel, device=x.device)
        spliced = x.index_select(0, taps.flatten()).reshape(-1, self.weight.shape[1])
        return super().forward(spliced)[:frames]


class LogMel(nn.Module):
    """Whisper's spectrogram: (samples,) to (samples / 160, bands), with frame t centred on sample 160 t."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.filters = nn.Buffer(torch.empty(_BINS, bands))
        angles = torch.outer(torch.arange(FRAME_LENGTH), torch.arange(_BINS)).double() * (2 * math.pi / FRAME_LENGTH)
        basis = torch.hann_window(FRAME_LENGTH)[:, None] * torch.cat([angles.cos(), angles.sin()], dim=1)
        self.basis = nn.Buffer(basis.T.float().contiguous(), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        last, count = samples.shape[0] - 1, samples.shape[0] // FRAME_SHIFT
        places = torch.arange(FRAME_SHIFT * (count - 1) + FRAME_LENGTH, device=samples.device) - FRAME_LENGTH // 2
        pieces = samples.index_select(0, (last - (last - places.abs()).abs()).abs()).reshape(-1, _PIECE)
        firsts = FRAME_SHIFT // _PIECE * torch.arange(count, device=samples.device)
        taps = firsts[:, None] + torch.arange(FRAME_LENGTH // _PIECE, device=samples.device)
        frames = pieces.index_select(0, taps.flatten()).reshape(-1, FRAME_LENGTH)
        with without_autocast(samples):  # half precision cannot span 80 dB
            squares = linear(frames, self.basis).square()
            bels = ((squares[:, :_BINS] + squares[:, _BINS:]) @ self.filters).clamp(min=1e-10).log10()
        return torch.maximum(bels, bels.max() - 8) / 4 + 1


class MelStem(nn.Module):
    """Whisper's. It runs on the clip's own length, not on 30 s."""

    first_centre = 0
    stride = 2 * FRAME_SHIFT

    def __init__(self, shape: MelStemShape, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.log_mel = LogMel(shape.mel_bands)
        self.convolutions = nn.ModuleList([Convolution(shape.mel_bands, width, 3, 1), Convolution(width, width, 3, 2)])
        self.positions = nn.Parameter(torch.empty(shape.positions, width))

    def forward(self, samples: Tensor) -> Tensor:
        x = self.log_mel(samples)
        for convolution in self.convolutions:
            x = gelu(convolution(pad(x, (0, 0, 1, 1))))
        return x + self.positions.index_select(0, torch.arange(x.shape[0], device=x.device))


class NormOverTime(nn.LayerNorm):
    """Brings each channel of (frames, channels), and not each frame, to a learnt mean and scale."""

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(0)
        return torch.addcmul(self.bias, x, self.weight * (x.square().mean(0) + self.eps).rsqrt())


class WaveStem(nn.Module):
    """That of wav2vec2, HuBERT and WavLM. Silence is added at each end, so that frames span all of the input."""

    first_centre = FRAME_SHIFT // 2

    def __init__(self, shape: WaveStemShape, architecture: Architecture) -> None:
        super().__init__()
        width, epsilon = architecture.width, architecture.norm_epsilon
        self.standardise = shape.standardise
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        channels, field, self.stride = 1, 1, 1
        for out_channels, kernel, stride in shape.convolutions:
            self.convolutions.append(Convolution(channels, out_channels, kernel, stride))
            norm = nn.LayerNorm if shape.norm_each_frame else nn.Identity if self.norms else NormOverTime
            self.norms.append(norm(out_channels))
            channels, field, self.stride = out_channels, field + (kernel - 1) * self.stride, self.stride * stride
        before = field // 2 - self.first_centre
        self.silence = before, before + max(0, self.stride - FRAME_SHIFT)
        self.projection_norm = nn.LayerNorm(channels, epsilon) if shape.projection_norm else nn.Identity()
        self.projection = Projection(channels, width)
        self.positions = nn.utils.skip_init(
            nn.Conv1d, width, width, shape.position_kernel, groups=shape.position_groups
        )
        self.norm = nn.Identity() if architecture.pre_norm else nn.LayerNorm(width, epsilon)

    def forward(self, samples: Tensor) -> Tensor:
        if self.standardise:
            samples = samples - samples.mean()
            samples = samples * (samples.square().mean() + 1e-7).rsqrt()
        x = pad(samples, self.silence)[:, None]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = gelu(norm(convolution(x)))
        frames, kernel = x.shape[0], self.positions.kernel_size[0]
        x = pad_rows(self.projection(self.projection_norm(x)))
        positions = self.positions(pad(x.T[None], (kernel // 2, (kernel - 1) // 2)))[0].T
        return self.norm(x + gelu(positions))[:frames]
