"""Cepstral mean and variance normalisation, with statistics laid out as Kaldi's.

Statistics are (2, dim + 1) float64: the sums and the frame count, then the sums of squares and a zero. They add.
"""

import numpy as np

KALDI_VARIANCE_FLOOR = 1e-20
VARIANCE_FLOOR = 1e-3  # for what a network hears


def accumulate(features: np.ndarray) -> np.ndarray:
    """The statistics of (frames, dim) features."""
    stats = np.zeros((2, features.shape[1] + 1))
    stats[0, :-1] = features.sum(axis=0, dtype=np.float64)
    stats[1, :-1] = np.einsum("ij,ij->j", features, features, dtype=np.float64)
    stats[0, -1] = len(features)
    return stats


def frames_in(stats: np.ndarray) -> float:
    return float(stats[0, -1])


def fits(stats: np.ndarray, features: np.ndarray) -> bool:
    """Whether statistics from a file can normalise these features."""
    return stats.shape == (2, features.shape[1] + 1) and bool(np.isfinite(stats).all()) and frames_in(stats) >= 1


def subtract_mean(features: np.ndarray, stats: np.ndarray) -> np.ndarray:
    """(frames, dim) float32 features less the mean of `stats`."""
    return np.subtract(features, stats[0, :-1] / frames_in(stats), dtype=np.float32)


def standardise(features: np.ndarray, stats: np.ndarray, variance_floor: float = KALDI_VARIANCE_FLOOR) -> np.ndarray:
    """(frames, dim) float32 features less the mean of `stats`, over its standard deviation."""
    mean, mean_square = stats[:, :-1] / frames_in(stats)
    centred = subtract_mean(features, stats)
    centred /= np.sqrt(np.maximum(mean_square - mean**2, variance_floor), dtype=np.float32)
    return centred
