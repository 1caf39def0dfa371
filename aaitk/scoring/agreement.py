"""Predicted trajectories beside measured ones: whether they fit, whose mouth they are in, and how near they lie."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.data.recording import Recording
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.dsp.prosody import PROSODY
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.reading import start_at_zero
from aaitk.ema.targets import make_targets
from aaitk.ema.tract_variables import DERIVED
from aaitk.errors import AaitkError, option
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.text import fold
from aaitk.scoring.metrics import ChannelScores, score_channels
from aaitk.scoring.summary import RecordingScore, Summary, mean_of_known, summarise, utterance_accuracy
from aaitk.trajectories import Trajectories

MIDSAGITTAL = [f"{sensor}_{axis}" for sensor in ARTICULATORS for axis in "xy"]
JAW = ("LI_x", "LI_y")
UNKNOWN_TALKER = "unknown"
# Recorders stop their audio and their sensors a few tenths of a second apart. A wrong rate shows as a share.
LEAST_SLACK_S, MOST_SLACK_S, SLACK_SHARE = 0.05, 0.5, 0.15
# On STEM-E2VA, a model's mean positions lie 0.5 to 2 mm from a training speaker's. The typical mouth lies 3.3 mm or
# more from any of eight talkers'.
SAME_MOUTH_MM, FAR_MM, FAR_SHARE = 3.0, 10.0, 0.1
Z_MEAN, Z_DEVIATION = 1.5, 1.5  # root mean squares over channels
LEAST_SPAN_MM = 10  # between the two sensors that lie furthest apart
MILLIMETRES, Z_SCORES, CENTIMETRES = "millimetres", "z-scores", "centimetres"
REVERSED_PCC = 0.2
LAGS = np.arange(-25, 26) * 0.02  # seconds
CLEAR_GAIN = 0.1  # of PCC


@dataclass(frozen=True)
class Agreement:
    """Of one recording, in the channels that both sides have."""

    channels: tuple[str, ...]
    scores: ChannelScores
    means: np.ndarray  # (2, channels), predicted and measured
    measured: tuple[str, ...]  # all the channels that the EMA has values for
    unmatched: tuple[str, ...]  # the prediction's channels that the EMA has no values for
    is_typical: bool  # whether the prediction says that it is in nobody's mouth

    @classmethod
    def of(cls, predicted: Trajectories, measured: Trajectories, settings: TargetSettings) -> "Agreement":
        """The measurement is treated as a recipe's targets are. The prediction is only read off at their times."""
        check_lengths(predicted, measured)
        targets = make_targets(start_at_zero(Path("its EMA"), measured), predicted.channels, settings)
        guess = predicted.at(frame_times(len(targets)))
        shared = (np.isfinite(guess) & np.isfinite(targets)).sum(axis=0) > 1
        if not shared.any():
            raise AaitkError(
                f"the prediction ({', '.join(predicted.channels[:3])}...) and the EMA "
                f"({', '.join(measured.channels[:3])}...) have values for no channel in common; "
                f"name the channels alike, for EMA with {option('sensors')}"
            )
        channels, guess, targets = (
            tuple(np.array(predicted.channels)[shared].tolist()),
            guess[:, shared],
            targets[:, shared],
        )
        missed = (np.isnan(guess) & np.isfinite(targets)).sum(axis=0) / FRAME_RATE
        if missed.max() > _slack(measured):
            worst = channels[missed.argmax()]
            raise AaitkError(f"the prediction lacks {missed.max():.2f} s of {worst} that were measured; fill its gaps")
        pair = np.where(np.isfinite(guess + targets), [guess, targets], np.nan)
        known = tuple(name for name in measured.channels if np.isfinite(measured[name]).any())
        unmatched, means = tuple(name for name in predicted.channels if name not in channels), np.nanmean(pair, axis=1)
        return cls(channels, score_channels(*pair), means, known, unmatched, predicted.mouth == TYPICAL)

    def in_channels(self, channels: Sequence[str]) -> "Agreement":
        """With NaN for those that it lacks."""
        columns = [self.channels.index(name) if name in self.channels else -1 for name in channels]
        scores, means = (
            np.where(np.less(columns, 0), np.nan, each[:, columns]) for each in (np.stack(self.scores), self.means)
        )
        return replace(self, channels=tuple(channels), scores=ChannelScores(*scores), means=means)


def _seconds(track: Trajectories) -> float:
    return track.start + len(track.values) / track.rate


def _slack(measured: Trajectories) -> float:
    return float(np.clip(SLACK_SHARE * _seconds(measured), LEAST_SLACK_S, MOST_SLACK_S))


def check_lengths(predicted: Trajectories, measured: Trajectories) -> None:
    if min(len(predicted.values), len(measured.values)) < 2 or abs(_seconds(predicted) - _seconds(measured)) > _slack(
        measured
    ):
        raise AaitkError(
            f"the prediction lasts {_seconds(predicted):.2f} s at {predicted.rate:g} Hz, but the EMA "
            f"{_seconds(measured):.2f} s; check the rate, and that both are of the whole recording"
        )


class Timing:
    """Whether the predictions would fit far better on another clock. Then their rate or their start is wrong."""

    RECORDINGS, FRAMES = 10, 1000  # it looks at the start of the first few

    def __init__(self) -> None:
        self._pccs: list[list[float]] = []  # for each recording: stretched to the EMA's length, then at each lag
        self._rates: list[float] = []  # that would make it as long as its EMA

    def add(self, predicted: Trajectories, measured: Trajectories) -> None:
        names = [name for name in MIDSAGITTAL if name in predicted.channels and name in measured.channels]
        if not names or len(self._pccs) == self.RECORDINGS:
            return
        times = measured.times[:: max(1, round(measured.rate / FRAME_RATE))][: self.FRAMES]
        stretch, targets = _seconds(predicted) / _seconds(measured), measured.at(times, names)
        guesses = predicted.at([times * stretch, *np.add.outer(LAGS, times)], names)
        pair = np.ma.masked_invalid([guesses + 0 * targets, targets + 0 * guesses])  # (2, clocks, frames, channels)
        z = (pair - pair.mean(axis=2, keepdims=True)) / pair.std(axis=2, keepdims=True)
        self._pccs.append((z[0] * z[1]).mean(axis=(1, 2)).filled(0).tolist())
        self._rates.append(predicted.rate * stretch)

    def better_clock(self) -> str | None:
        if not self._pccs:
            return None
        stretched, *lagged = np.mean(self._pccs, axis=0)
        as_given, best = lagged[len(LAGS) // 2], max(lagged)
        if max(stretched, best) < as_given + CLEAR_GAIN:
            return None
        if stretched > best:
            return f"at about {np.median(self._rates):.0f} frames a second"
        lag = LAGS[np.argmax(lagged)]
        return f"about {abs(lag):.2f} s {'earlier' if lag > 0 else 'later'}"


def channels_in_mean(recordings: Sequence[Sequence[str]], chosen: Sequence[str]) -> list[str]:
    """From each recording's channels. Many corpora have no jaw, so it counts only if all recordings have it."""
    present = list(dict.fromkeys(name for own in recordings for name in own))
    if absent := [name for name in chosen if name not in present]:
        raise AaitkError(f"there is no {absent[0]} to take the mean of; choose among {', '.join(present)}")
    usual = [
        name for name in MIDSAGITTAL if name in present and (name not in JAW or all(name in own for own in recordings))
    ]
    return list(chosen) or usual or present


def text_of(recording: Recording) -> str:
    """What tells its prompt from others; "" if that is unknown."""
    if recording.data:
        return recording.data.tables.get("utt2prompt", {}).get(recording.stem) or recording.text or ""
    with suppress(AaitkError):
        return " ".join(re.findall(r"\w+", fold(recording.transcript())))
    return ""


class Agreements:
    """Of all the recordings."""

    def __init__(self, found: dict[Recording, Agreement], mean_of: Sequence[str]) -> None:
        self.in_mean = channels_in_mean([each.channels for each in found.values()], mean_of)
        present = dict.fromkeys(name for own in found.values() for name in own.channels)
        self.channels = list(dict.fromkeys([*self.in_mean, *filter(present.__contains__, MIDSAGITTAL), *present]))
        self.lacking: dict[Recording, str] = {}  # each with the cause
        for recording, own in found.items():
            if not set(own.channels) & set(self.in_mean):
                self.lacking[recording] = (
                    f"it has none of the channels in the mean; choose them with {option('mean_of')}"
                )
            elif absent := [name for name in self.in_mean if name in own.measured and name not in own.channels]:
                self.lacking[recording] = (
                    f"it lacks {absent[0]}, which others have; add it, or give {option('mean_of')}"
                )
        self._all = {key: own.in_channels(self.channels) for key, own in found.items() if key not in self.lacking}
        positions = [name for name in self.channels if name in MIDSAGITTAL] or self.in_mean
        self._positions = [own.in_channels(positions) for own in self._all.values()]

    def maybe_misnamed(self) -> tuple[list[str], list[str]]:
        """The measured positions that no prediction has, and the predicted channels whose names mean nothing here."""
        own = self._all.values()
        measured = {name for each in own for name in each.measured}
        unmatched = dict.fromkeys(name for each in own for name in each.unmatched if name not in self.channels)
        strange = [name for name in unmatched if name[:-2] not in ARTICULATORS and name not in (*DERIVED, *PROSODY)]
        return [name for name in MIDSAGITTAL if name in measured and name not in self.channels], strange

    @property
    def offsets(self) -> np.ndarray:
        """(recordings,) mm between the two sides' mean positions, as a root mean square over channels."""
        return np.sqrt(mean_of_known(np.array([np.subtract(*each.means) for each in self._positions]) ** 2, 1))

    def units(self) -> list[str]:
        """What each side's values look like."""
        means = np.array([each.means for each in self._positions])  # (recordings, sides, channels)
        deviations = np.array([(each.scores.predicted_sd, each.scores.measured_sd) for each in self._positions])
        centre, spread = (np.sqrt(mean_of_known(mean_of_known(each**2, 0), 1)) for each in (means, deviations))
        units = []
        for side, places in enumerate(mean_of_known(means, 0)):
            axes = [places[self._on_axis(axis) & np.isfinite(places)] for axis in "xy"]
            is_tiny = min(map(len, axes)) > 1 and np.hypot(*map(np.ptp, axes)) < LEAST_SPAN_MM
            small_unit = Z_SCORES if centre[side] < Z_MEAN else CENTIMETRES if is_tiny else MILLIMETRES
            units.append(small_unit if spread[side] < Z_DEVIATION else MILLIMETRES)
        return units

    def _on_axis(self, axis: str) -> np.ndarray:
        return np.array([name.endswith(f"_{axis}") for name in self._positions[0].channels])

    def why_no_rmse(self) -> str | None:
        for side, unit in zip(("predictions", "measurements"), self.units(), strict=True):
            if unit != MILLIMETRES:
                return f"the {side} look like {unit}, not millimetres"
        if any(each.is_typical for each in self._positions):
            return "the predictions are in a typical mouth, not in the talker's own"
        offsets, by_talker = self.offsets, defaultdict(list)
        for recording, offset in zip(self._all, offsets, strict=True):
            by_talker[recording.talker].append(offset)
        farthest, talker = max((round(float(np.median(own)), 1), name) for name, own in by_talker.items())
        if farthest > SAME_MOUTH_MM:
            return f"the mouths differ: the mean positions lie {farthest} mm apart" + f" for {talker}" * bool(talker)
        if (far := offsets > FAR_MM).mean() > FAR_SHARE:
            return (
                f"the mouths differ: the mean positions lie over {FAR_MM:g} mm apart in {far.sum()} of the recordings"
            )
        return None

    def is_reversed(self, axis: str) -> bool:
        """Whether every sensor moves the wrong way along this axis, though they move rightly along the other."""
        pcc = mean_of_known(np.array([each.scores.pcc for each in self._positions]), 0)
        own, other = pcc[self._on_axis(axis)], pcc[self._on_axis("y" if axis == "x" else "x")]
        goes_against = len(own) > 1 and own.max() < 0 and own.mean() < -REVERSED_PCC
        return bool(goes_against and len(other) and other.mean() > REVERSED_PCC)

    def summary(self, with_rmse: bool) -> tuple[Summary, dict[str, RecordingScore]]:
        """Without RMSE, every figure of it is NaN; and so are the ratios, if the sides differ in their unit."""
        scores, talkers, rows = {}, {}, {}
        for recording, own in self._all.items():
            key = recording.name if recording.name not in rows else str(recording)
            scores[key] = own.scores if with_rmse else own.scores._replace(rmse=own.scores.rmse * np.nan)
            talkers[key] = recording.talker or UNKNOWN_TALKER
            rmse, pcc = utterance_accuracy(scores[key], range(len(self.in_mean)))
            rows[key] = RecordingScore(rmse=rmse, pcc=pcc, talker=talkers[key], text=text_of(recording))
        summary = summarise(scores, talkers, self.channels, self.in_mean)
        if not with_rmse and len(set(self.units())) > 1:
            summary = summary.model_copy(update=dict.fromkeys(("range_ratio", "peak_velocity_ratio"), np.nan))
        return summary, rows
