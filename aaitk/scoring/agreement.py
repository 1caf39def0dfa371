"""Predicted trajectories beside measured ones: whether they fit, whose mouth they are in, and how near they lie."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.data.recording import Recording
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.dsp.prosody import PROSODY
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.reading import start_at_zero
from aaitk.ema.signals import DERIVED
from aaitk.ema.targets import make_targets
from aaitk.errors import AaitkError, option
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.text import fold
from aaitk.scoring.metrics import ChannelScores, mean_of_known, score_channels, summarise, utterance_accuracy
from aaitk.scoring.summary import RecordingScore, printable
from aaitk.trajectories import Trajectories

MIDSAGITTAL = [f"{sensor}_{axis}" for sensor in ARTICULATORS for axis in "xy"]
JAW = ("LI_x", "LI_y")
UNSCORED = np.full(len(ChannelScores._fields), np.nan)
# Recorders stop their audio and their sensors a few tenths of a second apart. A wrong rate shows as a share.
LEAST_SLACK_S, MOST_SLACK_S, SLACK_SHARE = 0.05, 0.5, 0.15
# On STEM-E2VA, a model's mean positions lie 0.5 to 2 mm from a training speaker's. The typical mouth lies 3.3 mm or
# more from any of eight talkers'.
SAME_MOUTH_MM, FAR_MM, FAR_SHARE = 3.0, 10.0, 0.1
Z_MEAN, Z_DEVIATION = 1.5, 1.5  # root mean squares over channels
LEAST_SPAN_MM = 10  # between the two sensors that lie furthest apart
MILLIMETRES = "millimetres"
REVERSED_PCC = 0.2
LAGS = np.arange(-25, 26) * 0.02  # seconds
CLOCK_FRAMES = 1000  # a wrong clock shows at the start
CLEAR_GAIN = 0.1  # of PCC


class Agreement:
    """Of one recording. The measurement is treated as a recipe's targets are, and the prediction is only read off."""

    def __init__(self, predicted: Trajectories, measured: Trajectories, settings: TargetSettings) -> None:
        slack = np.clip(SLACK_SHARE * _seconds(measured), LEAST_SLACK_S, MOST_SLACK_S)
        is_too_short = min(len(predicted.values), len(measured.values)) < 2
        if is_too_short or abs(_seconds(predicted) - _seconds(measured)) > slack:
            raise AaitkError(
                f"the prediction lasts {_seconds(predicted):.2f} s at {predicted.rate:g} Hz, but the EMA "
                f"{_seconds(measured):.2f} s; check the rate, and that both are of the whole recording"
            )
        targets = make_targets(start_at_zero(Path("its EMA"), measured), predicted.channels, settings)
        guess = predicted.at(frame_times(len(targets)))
        scores = score_channels(guess, np.where(np.isfinite(guess), targets, np.nan))
        if not (shared := np.isfinite(scores.pcc)).any():
            raise AaitkError(
                f"the prediction ({', '.join(predicted.channels[:3])}...) and the EMA "
                f"({', '.join(measured.channels[:3])}...) have values for no channel in common; "
                f"name the channels alike, for EMA with {option('sensors')}"
            )
        missed = shared * (np.isnan(guess) & np.isfinite(targets)).sum(axis=0) / FRAME_RATE
        if missed.max() > slack:
            worst = predicted.channels[missed.argmax()]
            raise AaitkError(f"the prediction lacks {missed.max():.2f} s of {worst} that were measured; fill its gaps")
        self.scores = dict(compress(zip(predicted.channels, np.transpose(scores), strict=True), shared))
        self.predicted, self.measured = predicted.channels, known_channels(measured)
        self.is_typical = predicted.mouth == TYPICAL


def known_channels(track: Trajectories) -> list[str]:
    return list(compress(track.channels, np.isfinite(track.values).any(axis=0)))


def _seconds(track: Trajectories) -> float:
    return track.start + len(track.values) / track.rate


def better_clock(pairs: Iterable[tuple[Trajectories, Trajectories]]) -> str | None:
    """One on which the predictions would fit their EMA far better. Then their rate or their start is wrong."""
    pccs, rates = [], []  # of each recording: stretched to the EMA's length, then at each lag; and the stretched rate
    for predicted, measured in pairs:
        if names := [name for name in MIDSAGITTAL if name in predicted.channels and name in measured.channels]:
            times = measured.times[:: max(1, round(measured.rate / FRAME_RATE))][:CLOCK_FRAMES]
            stretch, targets = _seconds(predicted) / _seconds(measured), measured.at(times, names)
            guesses = predicted.at([times * stretch, *np.add.outer(LAGS, times)], names)
            pair = np.ma.masked_invalid([guesses + 0 * targets, targets + 0 * guesses])  # (2, clocks, frames, channels)
            z = (pair - pair.mean(axis=2, keepdims=True)) / pair.std(axis=2, keepdims=True)
            pccs.append((z[0] * z[1]).mean(axis=(1, 2)).filled(0))
            rates.append(predicted.rate * stretch)
    if not pccs or (gains := np.mean(pccs, axis=0)).max() < gains[1 + len(LAGS) // 2] + CLEAR_GAIN:
        return None
    if gains[0] > gains[1:].max():
        return f"at about {np.median(rates):.0f} frames a second"
    lag = LAGS[gains[1:].argmax()]
    return f"about {abs(lag):.2f} s {'earlier' if lag > 0 else 'later'}"


def channels_in_mean(recordings: Sequence[Collection[str]], chosen: Sequence[str]) -> list[str]:
    """From each recording's channels. Many corpora have no jaw, so it counts only if all recordings have it."""
    present = list(dict.fromkeys(chain(*recordings)))
    if absent := [name for name in chosen if name not in present]:
        raise AaitkError(f"there is no {absent[0]} to take the mean of; choose among {', '.join(present)}")
    usual = [name for name in MIDSAGITTAL if (all if name in JAW else any)(name in own for own in recordings)]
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
        self.in_mean = channels_in_mean([own.scores for own in found.values()], mean_of)
        present = dict.fromkeys(name for own in found.values() for name in own.scores)
        self.channels = list(dict.fromkeys([*self.in_mean, *filter(present.__contains__, MIDSAGITTAL), *present]))
        self.lacking: dict[Recording, str] = {}  # each with the cause
        for each, own in found.items():
            if own.scores.keys().isdisjoint(self.in_mean):
                self.lacking[each] = f"it has none of the channels in the mean; choose them with {option('mean_of')}"
            elif absent := [name for name in self.in_mean if name in own.measured and name not in own.scores]:
                self.lacking[each] = f"it lacks {absent[0]}, which others have; add it, or give {option('mean_of')}"
        self.kept = {each: own for each, own in found.items() if each not in self.lacking}
        positions = [name for name in self.channels if name in MIDSAGITTAL] or self.in_mean
        self._positions = ChannelScores(*self._table(positions).swapaxes(0, 1))
        self._axes = np.array([name[-2:] for name in positions])

    def _table(self, channels: Sequence[str]) -> np.ndarray:
        """(recordings, scores, channels), with NaN for the channels that one lacks."""
        rows = [[own.scores.get(name, UNSCORED) for name in channels] for own in self.kept.values()]
        return np.reshape(rows, (-1, len(channels), len(UNSCORED))).swapaxes(1, 2)

    def maybe_misnamed(self) -> tuple[list[str], list[str]]:
        """The measured positions that no prediction has, and the predicted channels whose names mean nothing here."""
        measured = {name for own in self.kept.values() for name in own.measured} - {*self.channels}
        predicted = dict.fromkeys(name for own in self.kept.values() for name in own.predicted)
        known = *self.channels, *DERIVED, *PROSODY
        strange = [name for name in predicted if name[:-2] not in ARTICULATORS and name not in known]
        return list(filter(measured.__contains__, MIDSAGITTAL)), strange

    def units(self) -> Iterator[str]:
        """What the predicted values look like, and the measured ones."""
        own = self._positions
        for means, deviations in ((own.predicted_mean, own.predicted_sd), (own.measured_mean, own.measured_sd)):
            centre, spread = (np.sqrt(mean_of_known(mean_of_known(each**2, 0))) for each in (means, deviations))
            places = mean_of_known(means, 0)
            axes = [places[(self._axes == axis) & np.isfinite(places)] for axis in ("_x", "_y")]
            is_tiny = min(map(len, axes)) > 1 and np.hypot(*map(np.ptp, axes)) < LEAST_SPAN_MM
            small_unit = "z-scores" if centre < Z_MEAN else "centimetres" if is_tiny else MILLIMETRES
            yield small_unit if spread < Z_DEVIATION else MILLIMETRES

    def why_no_rmse(self) -> str | None:
        for side, unit in zip(("predictions", "measurements"), self.units(), strict=True):
            if unit != MILLIMETRES:
                return f"the {side} look like {unit}, not millimetres"
        if any(own.is_typical for own in self.kept.values()):
            return "the predictions are in a typical mouth, not in the talker's own"
        offsets = np.sqrt(mean_of_known((self._positions.predicted_mean - self._positions.measured_mean) ** 2, 1))
        talkers, differ = np.array([each.talker for each in self.kept]), "the mouths differ: the mean positions lie"
        farthest, talker = max((np.median(offsets[talkers == name]).round(1), name) for name in {*talkers})
        if farthest > SAME_MOUTH_MM:
            return f"{differ} {farthest} mm apart" + f" for {talker}" * bool(talker)
        if (far := offsets > FAR_MM).mean() > FAR_SHARE:
            return f"{differ} over {FAR_MM:g} mm apart in {far.sum()} of the recordings"
        return None

    def is_reversed(self, axis: str, other_axis: str) -> bool:
        """Whether every sensor moves the wrong way along one axis, though they move rightly along the other."""
        own, other = (mean_of_known(self._positions.pcc, 0)[self._axes == f"_{each}"] for each in (axis, other_axis))
        goes_against = len(own) > 1 and own.max() < 0 and own.mean() < -REVERSED_PCC
        return bool(goes_against and len(other) and other.mean() > REVERSED_PCC)

    def figures(self, why_no_rmse: str | None) -> dict[str, Any]:
        """Those of an Assessment. Without RMSE there are no ratios either, if the sides differ in their unit."""
        scores, talkers, rows = {}, {}, {}
        for each, own in zip(self.kept, self._table(self.channels), strict=True):
            key = printable(each if each.name in rows else each.name)
            scores[key] = ChannelScores(own[0] * (np.nan if why_no_rmse else 1), *own[1:])
            talkers[key] = printable(each.talker or "unknown")
            rmse, pcc = utterance_accuracy(scores[key], range(len(self.in_mean)))
            rows[key] = RecordingScore(rmse=rmse, pcc=pcc, talker=talkers[key], text=text_of(each))
        figures = dict(summarise(scores, talkers, self.channels, self.in_mean))
        if why_no_rmse and len({*self.units()}) > 1:
            del figures["range_ratio"], figures["peak_velocity_ratio"]
        return figures | {"why_no_rmse": why_no_rmse, "by_recording": rows}
