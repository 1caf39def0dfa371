"""The layers at the end of a network: a mixture density, error bars, and the low-pass filter."""

import math

import torch
from torch import Tensor, nn

from aaitk.config.system import LOG_DEVIATION_LIMIT
from aaitk.dsp.filters import TAPS, lowpass_kernel
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense, without_autocast

# The usual size of a z-scored trajectory, its delta and its double delta. Predicting in these units starts all three
# streams equally well fitted.
STREAM_SCALES = (1.0, 0.12, 0.04)
HELD = TAPS // 2


class MixtureOutput(nn.Module):
    """Diagonal Gaussians over statics, deltas and double deltas."""

    def __init__(self, in_dim: int, channels: int, components: int) -> None:
        super().__init__()
        self.components = components
        self.linear = Dense(in_dim, components * (1 + 6 * channels))
        self.scales = nn.Buffer(torch.tensor(STREAM_SCALES).repeat_interleave(channels), persistent=False)

    def forward(self, hidden: Tensor) -> dict[str, Tensor]:
        """`log_weights` (frames, components); `means` and `variances` (frames, components, 3 x channels)."""
        raw = self.linear(hidden).float().unflatten(1, (self.components, -1))
        means, log_sd = raw[..., 1:].chunk(2, dim=2)
        sd = torch.exp(LOG_DEVIATION_LIMIT * torch.tanh(log_sd / LOG_DEVIATION_LIMIT)) * self.scales
        return {"log_weights": raw[..., 0].log_softmax(dim=1), "means": means * self.scales, "variances": sd**2}


class DeviationOutput(nn.Module):
    """Log standard deviations from the last hidden layer, which learns nothing from them."""

    def __init__(self, in_dim: int, channels: int) -> None:
        super().__init__()
        self.hidden, self.linear = DenseStack(in_dim, [32]), Dense(32, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        return LOG_DEVIATION_LIMIT * torch.tanh(self.linear(self.hidden(hidden.detach())).float() / LOG_DEVIATION_LIMIT)


class PostFilter(nn.Module):
    """`dsp.lowpass` on each utterance of (frames, channels), in float32. It has nothing to learn or to save."""

    def __init__(self, cutoff_hz: float) -> None:
        super().__init__()
        self.kernel = nn.Buffer(torch.tensor(lowpass_kernel(cutoff_hz), dtype=torch.float32), persistent=False)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        x, channels = x.to(self.kernel.dtype), int(x.shape[1])
        if layout is None:
            held = torch.cat([x[:1].expand(HELD, -1), x, x[-1:].expand(HELD, -1)])
        else:
            held = x.index_select(0, layout.rows_with_edges(HELD))
        with without_autocast(held):
            filtered = nn.functional.conv1d(held.T[None], self.kernel.repeat(channels, 1, 1), groups=channels)[0].T
        return filtered if layout is None else filtered.index_select(0, layout.spaced_rows(2 * HELD))


def mixture_loss(mixture: dict[str, Tensor], target: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The summed negative log-likelihood of the (frames, 3 x channels) values that `mask` keeps, and their count."""
    variances = mixture["variances"].clamp(min=1e-8)
    log_densities = -0.5 * ((target[:, None] - mixture["means"]) ** 2 / variances + torch.log(2 * math.pi * variances))
    per_frame = torch.logsumexp(mixture["log_weights"] + (log_densities * mask[:, None]).sum(dim=2), dim=1)
    return -per_frame.sum(), mask.sum()
