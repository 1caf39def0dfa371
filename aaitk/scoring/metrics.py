"""How near predictions lie to measurements, whether error bars cover them, and whether two systems differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z_90 = 1.6449  # a Gaussian has 90% of its mass within so many standard deviations

RESAMPLES = 4000
FEW_CLUSTERS = 10


class ChannelScores(NamedTuple):
    """Each is (channels,), and NaN for a channel with fewer than two measured frames."""

    rmse: np.ndarray  # mm
    pcc: np.ndarray  # 0 where either side is constant
    predicted_sd: np.ndarray  # mm
    measured_sd: np.ndarray
    predicted_peak_step: np.ndarray  # mm a frame
    measured_peak_step: np.ndarray


def score_channels(predicted: np.ndarray, measured: np.ndarray) -> ChannelScores:
    """Both are (frames, channels). Frames where `measured` is NaN are left out."""
    scores = np.full((len(ChannelScores._fields), measured.shape[1]), np.nan)
    for channel in range(measured.shape[1]):
        known = np.isfinite(measured[:, channel])
        if known.sum() < 2:
            continue
        pair = np.stack([predicted[known, channel], measured[known, channel]]).astype(np.float64)
        centred = pair - pair.mean(axis=1, keepdims=True)
        norms = np.sqrt((centred**2).sum(axis=1).prod())
        steps = np.abs(np.diff(pair))[:, np.diff(np.flatnonzero(known)) == 1]
        scores[:, channel] = (
            np.sqrt(np.mean((pair[0] - pair[1]) ** 2)),
            centred[0] @ centred[1] / norms if norms > 1e-12 else 0.0,
            *pair.std(axis=1),
            *steps.max(axis=1, initial=0.0),
        )
    return ChannelScores(*scores)


def calibration(errors_over_deviations: np.ndarray) -> tuple[float, ...]:
    """For (frames, channels) ratios, the factor on each channel's deviations that makes 90% intervals cover 90%."""
    ratios = np.abs(errors_over_deviations)
    pooled = ratios[np.isfinite(ratios)]  # for a channel that these speakers lack
    columns = (column[np.isfinite(column)] for column in ratios.T)
    return tuple(float(np.quantile(column if len(column) else pooled, 0.9)) / Z_90 for column in columns)


@dataclass(frozen=True)
class PairedDifference:
    mean: float
    p_value: float  # of the paired t-test, which wrongly takes utterances as independent
    interval: tuple[float, float]  # 95%, by a bootstrap over speakers and texts
    speakers: int
    texts: int

    @property
    def has_few_clusters(self) -> bool:
        return min(self.speakers, self.texts) < FEW_CLUSTERS


def paired_difference(differences: np.ndarray, speakers: Sequence[str], texts: Sequence[str]) -> PairedDifference:
    """`differences` is (utterances,). Speakers and texts are crossed, so each is resampled apart from the other."""
    from scipy.stats import ttest_1samp  # slow to import

    speaker_of, text_of = (np.unique(names, return_inverse=True)[1] for names in (speakers, texts))
    sums, counts = np.zeros((2, speaker_of.max() + 1, text_of.max() + 1))
    np.add.at(sums, (speaker_of, text_of), differences)
    np.add.at(counts, (speaker_of, text_of), 1)
    rng = np.random.default_rng(0)
    by_speaker, by_text = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in sums.shape)
    totals, weights = (((by_speaker @ cells) * by_text).sum(axis=1) for cells in (sums, counts))
    low, high = np.percentile(totals[weights > 0] / weights[weights > 0], [2.5, 97.5])
    p_value = ttest_1samp(differences, 0.0).pvalue if np.ptp(differences) > 0 else np.nan
    return PairedDifference(float(differences.mean()), float(p_value), (float(low), float(high)), *sums.shape)
