"""The tokens of one recording: their labels, and the signals and the voice within each."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aaitk.align.phone_set import is_silence
from aaitk.dsp.prosody import INTENSITY, PITCH
from aaitk.ema.mouth import moments
from aaitk.ema.signals import velocity
from aaitk.io.columns import Columns, joined
from aaitk.io.long_table import labels_at
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.signals import Signals
from aaitk.measures.tiers import TokenTier
from aaitk.trajectories import SPEED_SUFFIX, Trajectories

SLACK_S = 0.025  # a model's first and last frames lie up to this far inside the audio


class Tokens:
    """The labelled intervals of some tiers, one tier after another."""

    def __init__(self, tiers: Sequence[TokenTier], signals: Signals) -> None:
        self.signals, self._rate, self._first_s = signals, signals.rate, signals.first_s
        self.context = joined([_context(tier, len(tiers) > 1) for tier in tiers])
        self.doubts, self.labels = self.context.pop("problem"), self.context["label"]
        self.context["token"] = np.arange(1, len(self.labels) + 1)
        self.seconds = np.column_stack([self.context["start_s"], self.context["end_s"]])
        self._last = signals.length - 1
        samples = (self.seconds - self._first_s) * self._rate
        self._edges = samples.clip(0, self._last)  # (tokens, 2)
        self.outside = np.abs(samples - self._edges).max(axis=1, initial=0) > SLACK_S * self._rate

    def have_gaps(self) -> np.ndarray:
        """(tokens,) whether any signal that is not dead throughout has one."""
        live = [signal for signal in self.signals.columns.values() if not np.isnan(signal).all()]
        return np.isnan(self._extremes(sum(live, np.zeros(self._last + 1, np.float32)))[0])

    def voice(self, prosody: Trajectories) -> Columns:
        """The mean pitch of each token's voiced frames, and the intensity of its mean power."""
        places = (self.seconds - prosody.start) * prosody.rate
        edges, pitch = places.clip(0, len(prosody.values) - 1), prosody[PITCH]
        with np.errstate(invalid="ignore", divide="ignore"):
            hertz = _mean(pitch, edges) / _mean(np.isfinite(pitch), edges)
            decibels = 10 * np.log10(_mean(10 ** (prosody[INTENSITY] / 10), edges).clip(1))
        is_heard = np.abs(places - edges).max(axis=1) <= SLACK_S * prosody.rate
        return dict(zip((PITCH, INTENSITY), np.where(is_heard, [hertz, decibels], np.nan).astype("f"), strict=True))

    def summary(self, proportions: Sequence[float]) -> Columns:
        """A signal's values are all NaN for a token that has a gap in it."""
        table = Columns()
        for name, signal in self.signals.columns.items():
            points, (lowest, highest) = self._at(signal, proportions).T, self._extremes(signal)
            columns = {f"at{100 * share:g}": values for share, values in zip(proportions, points, strict=True)}
            columns |= {"mean": _mean(signal, self._edges), "min": lowest, "max": highest}
            if not name.endswith((SPEED_SUFFIX, REBUILT_SUFFIX)):
                columns["peak_speed"] = self._extremes(np.abs(velocity(signal, self._rate)))[1]
            unknown = self.outside | np.isnan(lowest)
            table |= {f"{name}_{key}": np.where(unknown, np.nan, each).astype("f") for key, each in columns.items()}
        return table

    def curves(self, points: int) -> Columns:
        """A row for each of so many points, from each token's start to its end."""
        shares = np.linspace(0, 1, points)
        return {
            **{name: self.context[name].repeat(points) for name in ("talker", "token", "label")},
            "proportion": np.tile(shares, len(self.labels)),
            "time_s": (self.seconds[:, :1] + np.diff(self.seconds) * shares).ravel(),
        } | {name: self._at(each, shares).astype(np.float32).ravel() for name, each in self.signals.columns.items()}

    def moments(self) -> dict[tuple[str, str], np.ndarray]:
        """By talker and signal: the count, sum and sum of squares of the samples within speech."""
        found: dict[tuple[str, str], np.ndarray] = {}
        signals = {name: own for name, own in self.signals.columns.items() if not name.endswith(REBUILT_SUFFIX)}
        for talker in set(self.context["talker"]):
            is_speech = np.zeros(self._last + 1, bool)
            for label, whose, edges in zip(self.labels, self.context["talker"], np.ceil(self._edges), strict=True):
                is_speech[slice(*edges.astype(int))] |= whose == talker and not is_silence(label)
            found |= {(talker, name): moments(signal[is_speech]) for name, signal in signals.items()}
        return found

    def _at(self, signal: np.ndarray, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """(tokens, shares)"""
        places = (self.seconds[:, :1] + np.diff(self.seconds) * np.asarray(shares) - self._first_s) * self._rate
        values = _between(signal, places.clip(0, self._last))
        values[self.outside] = np.nan
        return values

    def _extremes(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the line through the samples, so that a token that is shorter than one sample has them too."""
        ends = _between(signal, self._edges)
        bounds = np.ceil(self._edges).astype(int)
        has_samples = bounds[:, 0] < bounds[:, 1]
        lowest, highest = (
            pick(pick(*ends.T), np.where(has_samples, pick.reduceat(signal, bounds.ravel())[::2], ends[:, 0]))
            for pick in (np.minimum, np.maximum)
        )
        return lowest, highest


def _mean(signal: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between each of the (tokens, 2) `edges`, in samples. NaN counts as 0."""
    filled = np.nan_to_num(signal).astype(float)
    area = np.concatenate([[0], np.cumsum(filled[1:] + filled[:-1]) / 2])
    whole, ends, length = edges.astype(int), _between(filled, edges), np.diff(edges)[:, 0]
    areas = area[whole] + (edges - whole) * (filled[whole] + ends) / 2
    return np.divide(np.diff(areas)[:, 0], length, out=ends[:, 0], where=length > 1e-6)


def _context(tier: TokenTier, is_one_of_several: bool) -> Columns:
    intervals = tier.intervals
    touch = [later.start - earlier.end < SLACK_S for earlier, later in pairwise(intervals)]
    labels = np.array([each.label for each in intervals], object)
    before, after = np.full((2, len(labels)), "", object)
    before[1:], after[:-1] = np.where(touch, labels[:-1], ""), np.where(touch, labels[1:], "")
    start, end = np.reshape([each[:2] for each in intervals], (-1, 2)).astype(float).T
    columns = {
        "talker": np.full(len(labels), tier.talker, object),
        **({"tier": np.full(len(labels), tier.name, object)} if is_one_of_several else {}),
        "token": np.zeros(len(labels), int),
        "label": labels,
        "label_before": before,
        "label_after": after,
        **{name: labels_at(other, (start + end) / 2) for name, other in tier.others.items()},
        "start_s": start,
        "end_s": end,
        "duration_s": end - start,
        "problem": labels_at(tier.doubtful, (start + end) / 2),
    }
    return {name: values[labels != ""] for name, values in columns.items()}


def _between(signal: np.ndarray, places: np.ndarray) -> np.ndarray:
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    return signal[below] + (places - below) * (signal[above] - signal[below])
