"""Whether two systems differ by more than other speakers, texts and seeds would make them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 4000
FEW_CLUSTERS = 10
# What is assumed of a system's standard deviation over seeds, until its own runs outweigh that.
USUAL_SEED_SHARE = {"rmse": 0.015, "pcc": 0.03}  # of the RMSE, and of 1 - PCC
USUAL_SEED_RUNS = 3  # it counts as much as so many runs


class PairedDifference(NamedTuple):
    mean: float
    p_value: float
    interval: tuple[float, float]  # 95%
    speakers: int
    texts: int  # 0 if some are unknown


def paired_difference(
    differences: np.ndarray, speakers: Sequence[str], texts: Sequence[str], luck: np.ndarray | float = 0.0
) -> PairedDifference:
    """`differences` is (utterances,). Speakers and texts are crossed, so each is resampled apart from the other.

    `luck` is (RESAMPLES,), from `seed_luck`. An unknown text is "".
    """
    speaker_of, text_of = (np.unique(names, return_inverse=True)[1] for names in (speakers, texts))
    if not all(texts):  # at worst there are two: one that suits the system, and one that does not
        own_mean = np.bincount(speaker_of, differences) / np.bincount(speaker_of)
        text_of = (differences > own_mean[speaker_of]).astype(int)
    sums, counts = np.zeros((2, speaker_of.max() + 1, text_of.max() + 1))
    np.add.at(sums, (speaker_of, text_of), differences)
    np.add.at(counts, (speaker_of, text_of), 1)
    rng = np.random.default_rng(0)
    by_speaker, by_text = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in sums.shape)
    totals, weights = (((by_speaker @ cells) * by_text).sum(axis=1) for cells in (sums, counts))
    draws = (totals / weights.clip(min=1) + luck)[weights > 0]
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    p_value = min(1.0, 2 * min(np.mean(draws <= 0), np.mean(draws >= 0)))
    return PairedDifference(float(differences.mean()), p_value, (low, high), len(sums), sums.shape[1] * all(texts))


def seed_luck(name: str, *systems: Sequence[float]) -> np.ndarray:
    """(RESAMPLES,) draws of what seeds add to the difference of two systems. Each has its `rmse` or `pcc` by seed."""
    rng, luck = np.random.default_rng(1), np.zeros(RESAMPLES)
    for figures in map(np.array, systems):
        usual = USUAL_SEED_SHARE[name] * (figures.mean() if name == "rmse" else 1 - figures.mean())
        degrees = USUAL_SEED_RUNS + len(figures) - 1
        variance = (USUAL_SEED_RUNS * usual**2 + len(figures) * figures.var()) / degrees
        luck += np.sqrt(variance / len(figures)) * rng.standard_t(degrees, RESAMPLES)
    return luck
