"""Vocal tract length normalisation: the frequency warp that makes a talker most like the training speakers.

A talker comes as `candidates`: (warps, frames, dim) cepstra of the same speech frames under each of WARPS.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WARPS = np.linspace(0.8, 1.2, 21).round(2)
# Gaussians in each round. Many at the start would model each speaker apart, and no warp would move.
COMPONENTS_BY_ROUND = (2, 4, 8, 16, 16)
EM_STEPS = 8
SMALLEST_VARIANCE = 0.02  # of standardised cepstra


@dataclass(frozen=True)
class Mixture:
    """Diagonal Gaussians over standardised cepstra."""

    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, dim)
    variances: np.ndarray  # (components, dim)

    def densities(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., frames, dim): (..., components, frames) densities over each frame's greatest, and its log."""
        offsets = np.log(self.weights) - 0.5 * (np.log(self.variances) + self.means**2 / self.variances).sum(axis=1)
        slopes = np.hstack([self.means / self.variances, -0.5 / self.variances]).astype(frames.dtype)
        joint = slopes @ np.concatenate([frames, frames**2], axis=-1).mT + offsets[:, None].astype(frames.dtype)
        peak = joint.max(axis=-2, keepdims=True)
        return np.exp(joint - peak), peak

    @classmethod
    def fit(cls, frames: np.ndarray, components: int) -> "Mixture":
        frames = frames.astype(np.float64)
        seeds = frames[np.linspace(0, len(frames) - 1, components).astype(int)]
        mixture = cls(np.full(components, 1 / components), seeds, np.ones_like(seeds))
        for _ in range(EM_STEPS):
            relative = mixture.densities(frames)[0]
            shares = (relative / relative.sum(axis=0)).T
            counts = shares.sum(axis=0)[:, None] + 1e-6
            means = shares.T @ frames / counts
            variances = np.maximum(shares.T @ frames**2 / counts - means**2, SMALLEST_VARIANCE)
            mixture = cls(counts[:, 0] / counts.sum(), means, variances)
        return mixture


def _standardise(frames: np.ndarray) -> np.ndarray:
    """Without this, a warp could win just by shrinking the cepstra, or by mimicking a microphone."""
    centred = frames - frames.mean(axis=-2, keepdims=True)
    return centred / (np.sqrt(np.mean(centred**2, axis=-2, keepdims=True)) + 1e-6)


def _likeliest(mixture: Mixture, candidates: np.ndarray) -> int:
    relative, peak = mixture.densities(_standardise(candidates))
    return int(np.argmax((peak + np.log(relative.sum(axis=1, keepdims=True))).mean(axis=(1, 2), dtype=np.float64)))


def best_warp(mixture: Mixture, candidates: np.ndarray) -> float:
    return float(WARPS[_likeliest(mixture, candidates)])


def train(speakers: Sequence[np.ndarray]) -> tuple[Mixture, list[float]]:
    """The mixture and each speaker's warp, estimated in turn from the speakers' candidates."""
    unwarped = len(WARPS) // 2
    choices = np.full(len(speakers), unwarped)
    for components in COMPONENTS_BY_ROUND:
        # Only differences between speakers are determined, so the average is held at no warp.
        choices = np.clip(choices + unwarped - round(choices.mean()), 0, len(WARPS) - 1)
        chosen = [_standardise(each[choice]) for each, choice in zip(speakers, choices, strict=True)]
        mixture = Mixture.fit(np.concatenate(chosen), components)
        choices = np.array([_likeliest(mixture, each) for each in speakers])
    return mixture, WARPS[choices].tolist()
