"""The tokens of one recording: their tiers, talkers and labels, and the signals and the voice within each."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aaitk.align.phone_set import is_silence
from aaitk.dsp.prosody import INTENSITY, PITCH
from aaitk.ema.mouth import moments
from aaitk.ema.signals import in_blocks, velocity
from aaitk.io.columns import Columns, joined
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.io.textgrid import DOUBT_TIER, choose_tiers, name_parts, phone_tiers
from aaitk.io.trajectory_files import labels_at
from aaitk.measures.landmarks import DOUBTFUL, OVERLAP
from aaitk.measures.signals import Signals
from aaitk.trajectories import SPEED_SUFFIX, Trajectories

SLACK_S = 0.025  # a model's first and last frames lie up to this far inside the audio
LEVEL = re.compile(r"(?i).*(word|syll|phon|segm|utter|phras|sent|morph|vowel|conson|target|token|ort|mau).*|.*\d")
# A tier with one of these names would pass for a measure.
OWN_COLUMN = re.compile(r"file|talker|source|tier|token|label(_\w+)?|palate|gesture(_\w+)?|problem|corrected|pattern")
OWN_UNIT = re.compile(r".*_(s|mm|hz|db|factor|cv)")


class TokenTier(NamedTuple):
    name: str
    talker: str
    intervals: Sequence[Interval]
    others: Mapping[str, Sequence[Interval]] = {}  # the tiers whose labels go with each token, by their column
    doubtful: Sequence[Interval] = ()  # where a token gets no gesture; the label says why
    overlaps: Sequence[Interval] = ()  # likewise for a prediction, which follows nobody's mouth while two people speak


def token_tiers(tiers: Sequence[LabelTier], names: Sequence[str], talker: str = "") -> list[TokenTier]:
    """Those with these `names`. With none: each talker's phone tier, or the only tier. `talker` is the recording's."""
    doubtful = [
        each._replace(label=DOUBTFUL) for name, own, _ in tiers if name == DOUBT_TIER for each in own if each.label
    ]
    tiers = [each for each in tiers if not each.are_points and each.name != DOUBT_TIER]
    named = (each for name in names or (None,) for each in choose_tiers(tiers, name, by_talker=True))
    chosen = list({each.name: each for each in named}.values())
    # Several tiers that are not named for units of speech, as `words` is, are named for their talkers.
    are_talkers = len(chosen) > 1 and not any(LEVEL.fullmatch(each.name) for each in chosen)
    talkers = phone_tiers(each.name for each in tiers)
    prefixes = {*talkers.values(), *(name_parts(each.name)[0] for each in chosen)} - {""}
    found = []
    for tier in chosen:
        own, others = name_parts(tier.name)[0], dict[str, Sequence[Interval]]()
        for number, each in enumerate(tiers, 1):
            whose, name = name_parts(each.name) if name_parts(each.name)[0] in prefixes else (own, each.name)
            if whose == own and each is not tier and not (are_talkers and each in chosen):
                name = f"tier_{name}" if OWN_COLUMN.fullmatch(name) or OWN_UNIT.fullmatch(name) else name
                others[name if name and name not in others else f"{name}_{number}"] = each.labels
        who = own or (tier.name if are_talkers else talker)
        rivals = (each.labels for each in tiers if own and talkers.get(each.name) not in (None, "", own))
        overlaps = [each._replace(label=OVERLAP) for rival in rivals for each in rival if not is_silence(each.label)]
        found.append(TokenTier(tier.name, who, tier.labels, others, doubtful, overlaps))
    return found


def labels_of(tiers: Iterable[TokenTier]) -> set[str]:
    return {each.label for tier in tiers for each in tier.intervals} - {""}


class Tokens:
    """The labelled intervals of some tiers, one tier after another."""

    def __init__(self, tiers: Sequence[TokenTier], signals: Signals) -> None:
        self.signals, self._rate, self._first_s = signals, signals.rate, signals.first_s
        self.context = joined([_context(tier, len(tiers) > 1, signals.origin.kind == "predicted") for tier in tiers])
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
        return np.isnan(next(self._extremes(sum(live, np.zeros(self._last + 1, np.float32)))))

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
        for names, signals in in_blocks(self.signals.columns):
            points, (lowest, highest) = self._at(signals, proportions), self._extremes(signals)
            columns = {f"at{100 * share:g}": points[..., place] for place, share in enumerate(proportions)}
            columns |= {"mean": _mean(signals, self._edges), "min": lowest, "max": highest}
            _, columns["peak_speed"] = self._extremes(np.abs(velocity(signals, self._rate)))
            values = np.where(self.outside | np.isnan(lowest), np.nan, [*columns.values()]).astype(np.float32)
            for name, own in zip(names, values.swapaxes(0, 1), strict=True):
                kept = own[:-1] if name.endswith((SPEED_SUFFIX, REBUILT_SUFFIX)) else own
                table |= {f"{name}_{key}": each for key, each in zip(columns, kept, strict=False)}
        return table

    def curves(self, points: int) -> Columns:
        """A row for each of so many points, from each token's start to its end."""
        shares, signals = np.linspace(0, 1, points), self.signals.columns if points else {}
        return {
            **{name: self.context[name].repeat(points) for name in ("talker", "token", "label")},
            "proportion": np.tile(shares, len(self.labels)),
            "time_s": (self.seconds[:, :1] + np.diff(self.seconds) * shares).ravel(),
        } | {name: self._at(each, shares).astype(np.float32).ravel() for name, each in signals.items()}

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

    def _at(self, signals: np.ndarray, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """(..., tokens, shares) of (..., samples)."""
        places = (self.seconds[:, :1] + np.diff(self.seconds) * np.asarray(shares) - self._first_s) * self._rate
        return np.where(self.outside[:, None], np.nan, _between(signals, places.clip(0, self._last)))

    def _extremes(self, signals: np.ndarray) -> Iterator[np.ndarray]:
        """The least and the most of the line through the samples, which even the shortest token has."""
        ends, bounds = _between(signals, self._edges), np.ceil(self._edges).astype(int)
        for pick in (np.minimum, np.maximum):
            inner = pick.reduceat(signals, bounds.ravel(), axis=-1)[..., ::2]
            yield pick(pick.reduce(ends, axis=-1), np.where(bounds[:, 0] < bounds[:, 1], inner, ends[..., 0]))


def _mean(signals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of (..., samples), between each of the (tokens, 2) `edges`. NaN counts as 0."""
    filled = np.where(np.isnan(signals), np.float64(0), signals)
    whole, ends, length = edges.astype(int), _between(filled, edges), np.diff(edges)[:, 0]
    at = filled[..., whole]
    areas = filled.cumsum(axis=-1)[..., whole] - at / 2 + (edges - whole) * (at + ends) / 2
    return np.divide(np.diff(areas)[..., 0], length, out=ends[..., 0], where=length > 1e-6)


def _context(tier: TokenTier, is_one_of_several: bool, is_predicted: bool) -> Columns:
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
        "problem": labels_at([*tier.overlaps, *tier.doubtful] if is_predicted else tier.doubtful, (start + end) / 2),
    }
    return {name: values[labels != ""] for name, values in columns.items()}


def _between(signals: np.ndarray, places: np.ndarray) -> np.ndarray:
    below, above = signals[..., np.floor(places).astype(int)], signals[..., np.ceil(places).astype(int)]
    return below + places % 1 * (above - below)
