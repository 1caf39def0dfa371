"""A speaker's mouth: the mean and scale that lie between z-scores and their millimetres."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

MIN_SCALE = 1e-4  # keeps the z-scores of a constant channel finite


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
        stacked = np.array([(mouth.mean, mouth.scale) for mouth in mouths])
        measured = np.isfinite(stacked).sum(axis=0)
        return cls(*np.nansum(stacked, axis=0) / np.where(measured, measured, np.nan))

    def filled_from(self, other: "Mouth") -> "Mouth":
        """This mouth, with the channels that it lacks taken from `other`."""
        lacking = np.isnan(self.mean)
        return Mouth(np.where(lacking, other.mean, self.mean), np.where(lacking, other.scale, self.scale))

    def to_z(self, millimetres: np.ndarray) -> np.ndarray:
        return ((millimetres - self.mean) / self.scale).astype(np.float32)

    def to_mm(self, z: np.ndarray) -> np.ndarray:
        return (z * self.scale + self.mean).astype(np.float32)
