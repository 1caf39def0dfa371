"""Dropout from one random byte per value, where torch's own draws a whole double."""

import torch
from torch import Tensor

LEVELS = 256


def keep_probability(rate: float) -> float:
    """1 - rate, to the nearest 1/256, and never zero."""
    return max(1, round((1 - rate) * LEVELS)) / LEVELS


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """Zeros and ones in the shape of `like`, from torch's global generator."""
    words = torch.empty(-(-like.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: like.numel()].view(like.shape)
    return draws.le_(int(keep_probability(rate) * LEVELS) - 1).float()
