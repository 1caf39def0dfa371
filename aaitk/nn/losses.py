"""Losses over packed batches. Each returns a sum and a count, so that batches of any size add up."""

import math

import torch
from torch import Tensor

from aaitk.nn.layout import Layout

# Both keep a square root's slope finite at zero. Targets are z-scored, so both are negligible otherwise.
SQUARED_ERROR_FLOOR = 1e-10
VARIANCE_FLOOR = 1e-6


def joint_loss(
    predicted: Tensor, target: Tensor, mask: Tensor, layout: Layout, rmse_weight: float
) -> tuple[Tensor, Tensor]:
    """rmse_weight x RMSE - (1 - rmse_weight) x PCC, summed over utterances and channels, and how many there are.

    The first three arguments are (total frames, channels). Values where `mask` is false are ignored, even NaN, and an
    utterance's channel with no other values is not counted.
    """
    predicted, target = torch.where(mask, predicted.float(), 0), torch.where(mask, target.float(), 0)
    frames = layout.sum_per_utterance(mask.float())

    def mean(values: Tensor) -> Tensor:
        return layout.sum_per_utterance(values) / frames.clamp(min=1)

    def centred(values: Tensor) -> Tensor:
        return (values - mean(values).index_select(0, layout.utterance_of_frame)) * mask

    rmse = (mean((predicted - target).square()) + SQUARED_ERROR_FLOOR).sqrt()
    p, t = centred(predicted), centred(target)
    pcc = mean(p * t) * ((mean(p * p) + VARIANCE_FLOOR) * (mean(t * t) + VARIANCE_FLOOR)).rsqrt()
    counted = frames > 0
    return ((rmse_weight * rmse - (1 - rmse_weight) * pcc) * counted).sum(), counted.sum()


def mixture_loss(mixture: dict[str, Tensor], target: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The summed negative log-likelihood of the (frames, 3 x channels) values that `mask` keeps, and their count."""
    variances = mixture["variances"].clamp(min=1e-8)
    log_densities = -0.5 * ((target[:, None] - mixture["means"]) ** 2 / variances + torch.log(2 * math.pi * variances))
    per_frame = torch.logsumexp(mixture["log_weights"] + (log_densities * mask[:, None]).sum(dim=2), dim=1)
    return -per_frame.sum(), mask.sum()
