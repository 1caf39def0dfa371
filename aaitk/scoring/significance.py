"""Whether two systems differ, from their errors on the same utterances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 4000
FEW_CLUSTERS = 10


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
