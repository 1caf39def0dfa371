"""The mean squared error."""

from torch import Tensor

from aaitk.config.system import LossSettings
from aaitk.nn.layout import Layout


def loss(
    settings: LossSettings, predicted: Tensor, target: Tensor, mask: Tensor, layout: Layout
) -> tuple[Tensor, Tensor]:
    return ((predicted - target) ** 2 * mask).sum(), mask.sum()
