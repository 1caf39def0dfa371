"""The loss of Sun, Huang, Wang and Zhang 2021: RMSE and PCC together."""

import torch
from torch import Tensor

from aaitk.config.system import LossSettings
from aaitk.nn.layout import Layout

# Both keep a square root's slope finite at zero. Targets are z-scored, so both are negligible otherwise.
SQUARED_ERROR_FLOOR = 1e-10
VARIANCE_FLOOR = 1e-6


def loss(
    settings: LossSettings, predicted: Tensor, target: Tensor, mask: Tensor, layout: Layout
) -> tuple[Tensor, Tensor]:
    return joint_loss(predicted, target, mask, layout, settings.rmse_weight)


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
