"""How near predictions lie to measurements under each protocol, and whether error bars cover them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from aaitk.ema.mouth import Mouth, completed
from aaitk.ema.signals import DERIVED
from aaitk.scoring.summary import Accuracy, Summary

Z_90 = 1.6449  # a Gaussian has 90% of its mass within so many standard deviations
ENROLMENT_UTTERANCES = 20
DRIFT_WINDOW = 60  # utterances


class Protocol(NamedTuple):
    """A way to turn a speaker's z-scores into the millimetres that are scored. See docs/scoring.md."""

    name: str  # `paper` also trims the silence at the ends, and counts the tract variables
    mouths: dict[str, Mouth]  # for each utterance that is scored

    def channels_in_mean(self, channels: Sequence[str]) -> list[str]:
        return [name for name in channels if self.name == "paper" or name not in DERIVED]

    @classmethod
    def strict(
        cls,
        scored: Mapping[str, Sequence[str]],
        moments: Mapping[str, np.ndarray],
        known: Mapping[str, Mouth],
        average: Mouth,
        channels: Sequence[str],
    ) -> Self:
        """`scored` lists each speaker's utterances. `known` has the mouths of training and enrolled speakers.

        Any other speaker gives up their first utterances to have their mouth measured.
        """
        mouths: dict[str, Mouth] = {}
        for speaker, utterances in scored.items():
            mouth = known.get(speaker)
            if mouth is None:
                count = min(ENROLMENT_UTTERANCES, len(utterances) // 3)
                mouth = Mouth.from_moments(moments[each] for each in utterances[:count]) if count else average
                utterances = utterances[count:]
            mouths |= dict.fromkeys(utterances, completed([mouth, average], channels)[0])
        return cls("strict", mouths)

    @classmethod
    def paper(cls, everything: Mapping[str, Sequence[str]], moments: Mapping[str, np.ndarray]) -> Self:
        """`everything` lists all of each speaker's utterances, in every set, in the order of their keys.

        Centring each utterance on the sliding mean of its neighbours takes slow drift out of the error.
        """
        mouths = {}
        for utterances in everything.values():
            own = np.stack([moments[each] for each in utterances])
            scale = Mouth.from_moments(own).scale
            for place, utterance in enumerate(utterances):
                neighbours = own[max(0, place - DRIFT_WINDOW // 2) : place + DRIFT_WINDOW // 2]
                mouths[utterance] = Mouth(Mouth.from_moments(neighbours).mean, scale)
        return cls("paper", mouths)


class ChannelScores(NamedTuple):
    """Each is (channels,), and NaN for a channel with fewer than two measured frames."""

    rmse: np.ndarray  # mm
    pcc: np.ndarray  # 0 where either side is constant
    predicted_sd: np.ndarray  # mm
    measured_sd: np.ndarray
    predicted_peak_step: np.ndarray  # mm a frame
    measured_peak_step: np.ndarray
    predicted_mean: np.ndarray  # mm
    measured_mean: np.ndarray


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
            *pair.mean(axis=1),
        )
    return ChannelScores(*scores)


def utterance_accuracy(scores: ChannelScores, columns: Sequence[int]) -> tuple[float, float]:
    """RMSE and PCC, as means over those of the columns that were measured."""
    return float(mean_of_known(scores.rmse[list(columns)])), float(mean_of_known(scores.pcc[list(columns)]))


def mean_of_known(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN gives NaN, as it should
        return np.nanmean(values, axis=axis)


def summarise(
    scores: Mapping[str, ChannelScores], utt2spk: Mapping[str, str], channels: Sequence[str], in_mean: Sequence[str]
) -> Summary:
    every = ChannelScores(*np.stack(list(scores.values()), axis=1))  # each is (utterances, channels)
    counted = ChannelScores(*np.array(every)[..., list(map(channels.index, in_mean))])

    def accuracy(own: ChannelScores, part: slice | tuple[slice, list[int]] | np.ndarray) -> Accuracy:
        rmse, pcc = (float(mean_of_known(mean_of_known(each[part], 1))) for each in own[:2])
        return Accuracy(rmse=rmse, pcc=pcc)

    speakers, moving = np.array([utt2spk[each] for each in scores]), counted.measured_sd > 0
    ranges = counted.predicted_sd[moving] / counted.measured_sd[moving]
    measured = np.flatnonzero(np.isfinite(every.pcc).any(axis=0)).tolist()
    return Summary(
        **dict(accuracy(counted, np.s_[:])),
        utterances=len(scores),
        rmse_sd=np.sqrt(mean_of_known((counted.rmse - mean_of_known(counted.rmse)) ** 2)),
        range_ratio=np.median(ranges) if len(ranges) else np.nan,
        peak_velocity_ratio=np.nansum(counted.predicted_peak_step) / max(np.nansum(counted.measured_peak_step), 1e-12),
        channels_in_mean=list(in_mean),
        by_channel={channels[column]: accuracy(every, np.s_[:, [column]]) for column in measured},
        by_speaker={name: accuracy(counted, speakers == name) for name in dict.fromkeys(speakers.tolist())},
    )


def calibration(errors_over_deviations: np.ndarray) -> tuple[float, ...]:
    """For (frames, channels) ratios, the factor on each channel's deviations that makes 90% intervals cover 90%."""
    ratios = np.abs(errors_over_deviations)
    pooled = ratios[np.isfinite(ratios)]  # for a channel that these speakers lack
    columns = (column[np.isfinite(column)] for column in ratios.T)
    return tuple(float(np.quantile(column if len(column) else pooled, 0.9)) / Z_90 for column in columns)
