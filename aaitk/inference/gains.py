"""Undoing the pull toward the mean that dropout and weight decay leave in a network's z-scores."""

from collections.abc import Iterable

import numpy as np

Gains = tuple[float, float]  # of the posture, and of the movement about it

POSTURE_REACH = 300  # frames on each side
PULL_TOWARD_ONE = 1000.0  # in squared z-scores: about what one sentence holds


def _parts(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(frames, channels) as its mean over the surrounding seconds, and the rest."""
    rows = np.arange(len(z))
    low, high = np.maximum(rows - POSTURE_REACH, 0), np.minimum(rows + POSTURE_REACH + 1, len(z))
    sums = np.pad(z.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
    posture = ((sums[high] - sums[low]) / (high - low)[:, None]).astype(z.dtype)
    return posture, z - posture


def apply_gains(z: np.ndarray, gains: Gains) -> np.ndarray:
    posture, movement = _parts(z)
    return gains[0] * posture + gains[1] * movement


def fit_gains(predicted_and_measured: Iterable[tuple[np.ndarray, np.ndarray]]) -> Gains:
    """By least squares over pairs of (frames, channels) z-scores. Measurements may be NaN."""
    products, shortfall = PULL_TOWARD_ONE * np.eye(2), np.zeros(2)
    for predicted, measured in predicted_and_measured:
        known = np.isfinite(measured)
        parts = np.stack([part[known] for part in _parts(predicted)])
        products += parts @ parts.T
        shortfall += parts @ (measured - predicted)[known]
    posture, movement = 1 + np.linalg.solve(products, shortfall)
    return float(posture), float(movement)
