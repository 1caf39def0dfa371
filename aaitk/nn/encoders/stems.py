"""The layers before the transformer: one utterance's (samples,) to (encoder frames, width).

A stem's frame k is centred `first_centre + k x stride` samples after the start of its input.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT
from aaitk.nn.encoders.checkpoint import Architecture, MelStemShape, WaveStemShape
from aaitk.nn.encoders.transformer import Projection
from aaitk.nn.linear import linear, pad_rows, padded_count, without_autocast

_BINS = FRAME_LENGTH // 2 + 1
_PIECE = math.gcd(FRAME_LENGTH, FRAME_SHIFT)  # samples; gathering whole pieces is far quicker than single ones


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
