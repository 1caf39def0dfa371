"""Linear maps from what a model's networks hear, in closed form: seconds of work, where a network takes minutes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve

from aaitk.dsp.indices import at_most
from aaitk.inference.model import Model
from aaitk.pipeline.dataset import Dataset

RIDGE = 0.03  # of each input's variance
MOST_UTTERANCES = 300  # of a set; a linear map gains nothing from more
STEP = 2  # neighbouring frames say nearly the same
CONTEXT = (-10, -5, 0, 5, 10)  # frames of MFCCs; an encoder's output has its context already
ROWS_AT_ONCE = 4000

Pair = tuple[np.ndarray, np.ndarray]  # (rows, inputs) and (rows, channels)


def some_of(utterances: list[str], most: int = MOST_UTTERANCES) -> list[str]:
    return [utterances[number] for number in at_most(len(utterances), most)]


def paired(model: Model, dataset: Dataset, utterance: str, targets: np.ndarray) -> Iterator[Pair]:
    """For each window, its inputs beside those rows of the utterance's (frames, channels) `targets`."""
    system = model.card.system
    step = STEP if system.network.stride == 1 else system.network.stride  # only those frames were stored
    for window in dataset.windows(utterance, system):
        inputs = dataset.features(utterance, window)
        if system.encoder is None:
            around = np.add.outer(np.arange(len(inputs)), CONTEXT).clip(0, len(inputs) - 1)
            inputs = inputs[around].reshape(len(inputs), -1)
        elif dataset.experiment.system.tunes_encoder and model.network.encoder:
            inputs = model.network.encoder.encode(inputs)
        yield inputs[::step], targets[window][::step]


class LinearMap(NamedTuple):
    weight: np.ndarray  # (channels, inputs)
    bias: np.ndarray  # (channels,)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weight.T + self.bias


class Sums:
    """All that a ridge regression needs of its rows. Targets are z-scores, so a gap counts as the mean."""

    def __init__(self, products: np.ndarray, channels: int) -> None:
        self.products, self.channels = products, channels  # of the columns: 1, the targets, the inputs

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        products, waiting, channels = np.zeros(()), [], 0
        for inputs, targets in pairs:
            waiting.append(np.hstack([np.ones((len(inputs), 1), np.float32), np.nan_to_num(targets), inputs]))
            channels = targets.shape[1]
            if sum(map(len, waiting)) >= ROWS_AT_ONCE:
                products, waiting = products + _squared(waiting), []
        return cls(products + _squared(waiting) if waiting else products, channels)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.products + other.products, self.channels)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.products - other.products, self.channels)

    def fit(self) -> LinearMap:
        count, split = self.products[0, 0], self.channels
        mean = self.products[0, 1:] / count
        covariance = self.products[1:, 1:] / count - np.outer(mean, mean)
        variances = covariance.diagonal()[split:]
        penalty = RIDGE * np.maximum(variances, 1e-3 * variances.mean() + 1e-12)  # an input may be constant
        weight = solve(covariance[split:, split:] + np.diag(penalty), covariance[split:, :split], assume_a="pos").T
        return LinearMap(weight.astype(np.float32), (mean[:split] - weight @ mean[split:]).astype(np.float32))


def _squared(blocks: list[np.ndarray]) -> np.ndarray:
    """About their own mean in float32, which is quick, and then moved back in float64, which loses nothing."""
    rows = np.concatenate(blocks, dtype=np.float32)
    mean = rows.mean(axis=0, dtype=np.float64)
    rows -= mean.astype(np.float32)
    return rows.T @ rows + len(rows) * np.outer(mean, mean)
