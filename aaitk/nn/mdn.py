"""A mixture density output: diagonal Gaussians over statics, deltas and double deltas."""

import math

import torch
from torch import Tensor, nn

from aaitk.nn.dense import Dense

# The usual size of a z-scored trajectory, its delta and its double delta. Predicting in these units starts all three
# streams equally well fitted.
STREAM_SCALES = (1.0, 0.12, 0.04)
LOG_SD_LIMIT = 4.0


class MixtureOutput(nn.Module):
    def __init__(self, in_dim: int, channels: int, components: int) -> None:
        super().__init__()
        self.components = components
        self.linear = Dense(in_dim, components * (1 + 6 * channels))
        self.scales = nn.Buffer(torch.tensor(STREAM_SCALES).repeat_interleave(channels), persistent=False)

    def forward(self, hidden: Tensor) -> dict[str, Tensor]:
        """`log_weights` (frames, components); `means` and `variances` (frames, components, 3 x channels)."""
        raw = self.linear(hidden).float().unflatten(1, (self.components, -1))
        means, log_sd = raw[..., 1:].chunk(2, dim=2)
        sd = torch.exp(LOG_SD_LIMIT * torch.tanh(log_sd / LOG_SD_LIMIT)) * self.scales
        return {"log_weights": raw[..., 0].log_softmax(dim=1), "means": means * self.scales, "variances": sd**2}


def mixture_loss(mixture: dict[str, Tensor], target: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The summed negative log-likelihood of the (frames, 3 x channels) values that `mask` keeps, and their count."""
    variances = mixture["variances"].clamp(min=1e-8)
    log_densities = -0.5 * ((target[:, None] - mixture["means"]) ** 2 / variances + torch.log(2 * math.pi * variances))
    per_frame = torch.logsumexp(mixture["log_weights"] + (log_densities * mask[:, None]).sum(dim=2), dim=1)
    return -per_frame.sum(), mask.sum()
