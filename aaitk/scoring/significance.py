"""Whether two systems differ by more than other speakers, texts and seeds would make them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 4000
FEW_CLUSTERS = 10
# A guess at a system's standard deviation over seeds, as a share of its error, holds until its own runs outweigh it.
LEAST_SEED_SHARE = {"rmse": 0.015, "pcc": 0.03}
OF_CHANNELS_SPREAD = 0.4  # seeds that move the mean much also move the channels apart; a better system moves them alike
GUESS_RUNS = 3  # it counts as much as so many runs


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


def seed_luck(name: str, *systems: np.ndarray) -> np.ndarray:
    """(RESAMPLES,) draws of what seeds add to the difference of two systems, each (seeds, channels) of a figure."""
    errors = [each if name == "rmse" else 1 - each for each in systems]
    log_ratios = np.subtract(*(np.log(each.mean(axis=0).clip(min=1e-6)) for each in errors))
    share = max(LEAST_SEED_SHARE[name], OF_CHANNELS_SPREAD * log_ratios.std())
    rng, luck = np.random.default_rng(1), np.zeros(RESAMPLES)
    for by_seed in (each.mean(axis=1) for each in errors):
        degrees = GUESS_RUNS + len(by_seed) - 1
        variance = (GUESS_RUNS * (share * by_seed.mean()) ** 2 + len(by_seed) * by_seed.var()) / degrees
        luck += np.sqrt(variance / len(by_seed)) * rng.standard_t(degrees, RESAMPLES)
    return luck
