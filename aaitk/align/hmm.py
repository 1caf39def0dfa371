"""The acoustic model of the aligner and of the GVP-HMM: one Gaussian a state, all with one full covariance."""

from dataclasses import dataclass

import numpy as np

from aaitk.align.viterbi import STATES_PER_PHONE, Chain, best_paths
from aaitk.dsp.indices import spread

PRIOR_FRAMES = 10.0  # a state's mean is drawn toward the mean of all frames, with the weight of so many
RIDGE = 1e-4  # of the mean variance; keeps a constant feature from making the covariance singular


@dataclass(frozen=True)
class AcousticModel:
    """Sharing the covariance makes log likelihoods linear in the features, but for a term that all states share.

    It also stops a broad state from swallowing its neighbours, which ruins alignments on small corpora.
    """

    weights: np.ndarray  # (dim, states)
    biases: np.ndarray  # (states,)

    @classmethod
    def estimate(cls, phones: int, features: np.ndarray, states: np.ndarray) -> "AcousticModel":
        """From (frames, dim) features and their (frames,) states."""
        counts = np.bincount(states, minlength=STATES_PER_PHONE * phones)
        sums = np.stack([np.bincount(states, column, len(counts)) for column in features.T], axis=1)
        means = (sums + PRIOR_FRAMES * sums.sum(axis=0) / len(states)) / (counts[:, None] + PRIOR_FRAMES)
        residuals = features - means.astype(np.float32)[states]
        covariance = (residuals.T @ residuals).astype(np.float64) / len(states)
        covariance += RIDGE * (covariance.diagonal().mean() or 1) * np.eye(len(covariance))
        weights = np.linalg.solve(covariance, means.T)
        return cls(weights.astype(np.float32, order="C"), (-0.5 * (means.T * weights).sum(axis=0)).astype(np.float32))

    def score(self, features: np.ndarray) -> np.ndarray:
        """(frames, states) log likelihoods, up to a constant for each frame."""
        return features @ self.weights + self.biases

    def states_within(self, phones: np.ndarray, lengths: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(frames,) likeliest states when each phone's length in frames is known."""
        chains = [Chain(phone[None], np.zeros(1, bool)) for phone in phones]
        paths = best_paths(chains, np.split(features, np.cumsum(lengths)[:-1]), self.score)
        steps = [spread(STATES_PER_PHONE, n) if path is None else path for path, n in zip(paths, lengths, strict=True)]
        return STATES_PER_PHONE * np.repeat(phones, lengths) + np.concatenate(steps)


def even_states(phones: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(frames,) states that divide each phone equally."""
    steps = np.concatenate([spread(STATES_PER_PHONE, length) for length in lengths])
    return STATES_PER_PHONE * np.repeat(phones, lengths) + steps
