"""A speaker's mouth: the mean and scale that lie between z-scores and their millimetres."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

TYPICAL = "typical"  # the one speaker of a model that has learnt from no EMA
MIN_SCALE = 1e-4  # keeps the z-scores of a constant channel finite
ORIGIN_PULL = 1e-4  # speakers who share no sensor are taken to share an origin


def moments(targets: np.ndarray) -> np.ndarray:
    """(3, channels): the count, sum and sum of squares of the frames that are not NaN."""
    values = targets.astype(np.float64)
    return np.stack([np.isfinite(values).sum(axis=0), np.nansum(values, axis=0), np.nansum(values**2, axis=0)])


@dataclass(frozen=True)
class Mouth:
    mean: np.ndarray  # (channels,) mm, NaN for a channel never measured
    scale: np.ndarray  # (channels,) mm

    @classmethod
    def from_moments(cls, utterances: Iterable[np.ndarray]) -> "Mouth":
        count, total, squares = np.sum(list(utterances), axis=0)
        count = np.where(count > 0, count, np.nan)
        mean = total / count
        return cls(mean, np.sqrt(np.maximum(squares / count - mean**2, MIN_SCALE**2)))

    @classmethod
    def average(cls, mouths: Sequence["Mouth"]) -> "Mouth":
        """Channel by channel. Mouths with different origins must be `completed` first."""
        stacked = np.array([(mouth.mean, mouth.scale) for mouth in mouths])
        measured = np.isfinite(stacked).sum(axis=0)
        return cls(*np.nansum(stacked, axis=0) / np.where(measured, measured, np.nan))

    def to_z(self, millimetres: np.ndarray) -> np.ndarray:
        return ((millimetres - self.mean) / self.scale).astype(np.float32)

    def to_mm(self, z: np.ndarray) -> np.ndarray:
        return (z * self.scale + self.mean).astype(np.float32)


def completed(mouths: Sequence[Mouth], channels: Sequence[str]) -> list[Mouth]:
    """The mouths, each with the channels that it lacks placed among its own as they lie in the other mouths."""
    means, scales = np.array([mouth.mean for mouth in mouths]), np.array([mouth.scale for mouth in mouths])
    average, lacking = Mouth.average(mouths), np.isnan(means)
    expected = np.tile(average.mean, (len(mouths), 1))
    axes = np.array(["x" if name == "LP" else name.rpartition("_")[2] for name in channels])  # LP is a position too
    for axis in "xyz":
        columns = (axes == axis) & np.isfinite(average.mean)
        if lacking[:, columns].any():
            expected[:, columns] = _origin_plus_shape(means[:, columns])
    return list(map(Mouth, np.where(lacking, expected, means), np.where(lacking, average.scale, scales)))


def _origin_plus_shape(positions: np.ndarray) -> np.ndarray:
    """(speakers, channels) positions on one axis, NaN where lacking, fitted as an origin plus a common shape."""
    speakers, channels = positions.shape
    rows, columns = np.nonzero(np.isfinite(positions))
    terms = np.hstack([np.eye(speakers)[rows], np.eye(channels)[columns]])
    pull = ORIGIN_PULL * np.eye(speakers, speakers + channels)
    fit = np.linalg.lstsq(np.vstack([terms, pull]), np.r_[positions[rows, columns], np.zeros(speakers)])[0]
    return fit[:speakers, None] + fit[speakers:]
