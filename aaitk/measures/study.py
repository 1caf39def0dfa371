"""Measuring every token of many recordings."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aaitk.align.phone_set import is_silence
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.ema.movement import CUTOFF_HZ, Factors
from aaitk.ema.palate import (
    FROM_TONGUE,
    Palate,
    check_constrictions,
    palate_from_tongue,
    read_palate,
    with_constrictions,
)
from aaitk.ema.signals import signals_of
from aaitk.ema.tract_variables import DEGREE
from aaitk.errors import AaitkError, about, counted, naming
from aaitk.inference.bulk.inputs import Input
from aaitk.io.folders import as_path
from aaitk.io.interval import Interval
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.gestures import Gesture, against_palate, alphabet_of, gestures_by_place, parse_gestures
from aaitk.measures.landmarks import Landmarks
from aaitk.measures.positions import is_prediction
from aaitk.measures.signals import signal_named
from aaitk.measures.takes import Labels, Takes
from aaitk.measures.tokens import Columns, Tokens
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

FilePath = str | os.PathLike[str]
MAX_OVERHANG_S = 1.0  # recorders stop their audio and their sensors a few tenths of a second apart
FEWEST_CONSTRICTIONS = 3  # among so many consonants of the tongue, one must come near the palate
MOST_POINTS = 1000
ENVELOPE = "tongue"
OWN_COLUMNS = {"file", "talker", "token", "label", "label_before", "label_after", "start_s", "end_s", "palate"}
OWN_COLUMNS |= {"gesture", "gesture_rebuilt", "displacement_factor", "peak_speed_factor", "problem", *Landmarks._fields}


@dataclass(frozen=True)
class Settings:
    """The options of `aaitk measure` that say how to measure."""

    tier: str | None = None
    gestures: Sequence[str] = ()
    alphabet: str | None = None
    threshold: float = 0.2
    at: Sequence[float] = (0.5,)
    points: int = 11  # 0 for no long table
    lowpass: float = 20.0
    zscore: bool = False
    palate: FilePath | None = None

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise AaitkError(f"a threshold of {self.threshold:g} is no share of the peak speed; give one like 0.2")
        if not all(0 <= share <= 1 for share in self.at):
            raise AaitkError("--at takes proportions of the token, from 0 to 1; give them like 0.2,0.5,0.8")
        if self.points and not 2 <= self.points <= MOST_POINTS:
            raise AaitkError(f"a token cannot have {self.points} points; give from 2 to {MOST_POINTS}")
        if self.lowpass and not self.lowpass >= 1:
            raise AaitkError(f"cannot low-pass at {self.lowpass:g} Hz; give 1 Hz or more, or 0 for no filter")

    def given_rules(self) -> dict[str, Gesture]:
        return parse_gestures([self.gestures] if isinstance(self.gestures, str) else self.gestures)

    def rules(self, labels: set[str]) -> dict[str, Gesture]:
        """Label -> gesture: as given, or else by each consonant's place."""
        if given := self.given_rules():
            if (self.alphabet or alphabet_of(labels)) == "arpabet":  # in which letter case means nothing
                spelt = {label.lower(): label for label in sorted(labels)}
                given = {each if each in labels else spelt.get(each.lower(), each): given[each] for each in given}
            if absent := sorted(given.keys() - labels):
                logger.warning("No token has the label %s, for which a gesture is given", ", ".join(absent))
            return given
        alphabet = self.alphabet or alphabet_of(labels)
        rules = gestures_by_place(labels, alphabet)
        logger.info(
            "Read the labels as %s; gestures are sought for %s", alphabet, counted(len(rules), "different consonant")
        )
        return against_palate(rules) if self.palate else rules


@dataclass(frozen=True)
class Measures:
    """What `aaitk.measure` gives: two pyarrow Tables, whose `to_pandas()` gives a DataFrame.

    docs/measures.md lists their columns. Times are in seconds, positions in mm, and speeds in mm/s.

    Attributes:
        tokens: a row for each token.
        long: a row for each point of each token.
    """

    tokens: pa.Table
    long: pa.Table


def measure(
    inputs: FilePath | Sequence[FilePath],
    textgrids: FilePath | None = None,
    *,
    utt2spk: FilePath | None = None,
    model: FilePath | None = None,
    device: str = "cpu",
    speaker: str | None = None,
    channel: int | None = None,
    **settings: Any,
) -> Measures:
    """Measure each labelled token, as `aaitk measure` does. docs/measures.md explains the measures.

    Args:
        inputs: a path or a list of them: audio, EMA files, files from `invert`, folders, or a data directory.
        textgrids: a folder of TextGrids, or one recording's. By default each lies beside its recording.
        utt2spk: a file with a table of each recording's name and talker.
        model: the name or file of the model that inverts audio (by default `general`), or that made the files.
        device: where that model runs: `cpu`, `cuda` or `mps`.
        speaker: who spoke, if the model was trained on them.
        channel: the audio channel, from 1. By default the one with the speech.
        tier: the tier whose intervals are the tokens. By default the phone tier.
        gestures: a list of rules like `"p,b,m=LA:min"`. By default each consonant has the gesture of its place.
        alphabet: of the labels: `arpabet`, `ipa`, `sampa` or `pinyin`. By default it is detected.
        threshold: the share of its peak speed at which a movement starts and ends. By default 0.2.
        at: the proportions of each token at which the signals are given. By default `[0.5]`.
        points: how many points each token has in the long table. By default 11.
        lowpass: the smoothing filter's cutoff in Hz, or 0 for no filter. By default 20.
        zscore: whether to give the signals as z-scores of each talker. By default False.
        palate: adds constrictions, from a trace's file, a data directory's traces, or `"tongue"`.

    Returns:
        Measures, with the tables `tokens` and `long`.

    Raises:
        AaitkError, at the first recording that cannot be measured.
    """
    paths = list(map(as_path, inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]))
    if not paths:
        raise AaitkError("there is nothing to measure; give a file or a folder")
    folder, talkers = (as_path(each) if each else None for each in (textgrids, utt2spk))
    chosen = Settings(**settings)
    takes = Takes(paths, folder, talkers, os.fspath(model) if model else None, device, speaker, channel, chosen.palate)
    study = Study(takes, chosen)
    for _, outcome in study.outcomes():
        if isinstance(outcome, AaitkError):
            raise outcome
    return study.measures()


def gestures_in(
    tier: Sequence[Interval], track: Trajectories, settings: Settings
) -> list[tuple[str, str, list[float]]]:
    """The label, the signal and the seven landmarks of each gesture that `measure` finds in one recording."""
    signals, rules = signals_of(track, settings.lowpass), settings.rules({each.label for each in tier})
    for rule in settings.given_rules().values():
        signal_named(rule.signal, signals, "for a gesture")
    tokens = Tokens(tier, signals, track.rate, track.start)
    found = tokens.gestures(rules, settings.threshold)
    times = np.column_stack([found[name] for name in Landmarks._fields[:7]])
    return [
        (label, signal_named(rules[label].signal, signals, "for a gesture"), marks.tolist())
        for label, marks in zip(tokens.labels, times, strict=True)
        if np.isfinite(marks).all()
    ]


class Study:
    def __init__(self, takes: Takes, settings: Settings) -> None:
        self._takes, self._settings = takes, settings
        self._given = settings.given_rules()
        self._tokens: list[pa.Table] = []
        self._long: list[pa.Table] = []
        self._moments: dict[str, dict[str, np.ndarray]] = {}  # by signal, then by talker
        self._palates: dict[str, Palate] = {}
        self.labels: dict[Input, Labels] = {}
        pools_talkers = (settings.zscore or settings.palate == ENVELOPE) and len(takes.inputs) > 1
        if pools_talkers and (nameless := [each for each in takes.inputs if not takes.talker(each)]):
            option = "--zscore" if settings.zscore else f"--palate {ENVELOPE}"
            raise AaitkError(f"{option} needs to know who spoke in {nameless[0]}; list it in --utt2spk FILE")

    def outcomes(self) -> Iterator[tuple[Input, pa.Table | AaitkError]]:
        """Each recording with its rows of the token table, before any z-scoring."""
        for take in self._takes.inputs:
            try:
                self.labels[take] = self._takes.labels(take, self._settings.tier)
            except AaitkError as error:
                yield take, error
        if not self.labels:
            return
        rules = self._settings.rules({interval.label for tier, _ in self.labels.values() for interval in tier})
        self._find_palates()
        for take, track in self._takes.tracks(list(self.labels)):
            try:
                if isinstance(track, AaitkError):
                    raise track
                self._add(take, track, rules)
            except AaitkError as error:
                yield take, naming(take, error)
            else:
                yield take, self._tokens[-1]

    def measures(self) -> Measures:
        if not self._tokens:
            raise AaitkError("nothing could be measured")
        for gesture in sorted(self._given.values()):
            signal_named(gesture.signal, self._moments, "for a gesture")
        tokens, long = (pa.concat_tables(each, promote_options="default") for each in (self._tokens, self._long))
        if self._settings.zscore:
            tokens, long = self._zscored(tokens), self._zscored(long)
        return Measures(tokens, long)

    def _find_palates(self) -> None:
        if not (palate := self._settings.palate):
            return
        by_talker = defaultdict(list)
        for take in self.labels:
            by_talker[self._takes.talker(take)].append(take)
        if self._takes.are_predicted:
            self._check_mouth()
        if palate != ENVELOPE and Path(palate).is_dir():
            data = DataDir.load(Path(palate))
            for talker in by_talker:
                if not (stored := stored_palate(data, talker)):
                    raise AaitkError(f"{palate} has no palate of the talker {talker!r}; give --palate {ENVELOPE}")
                self._palates[talker] = stored
            return
        if palate != ENVELOPE and len(by_talker) > 1:
            raise AaitkError(f"{palate} is one palate, and there are {len(by_talker)} talkers; measure each alone")
        for talker, own in by_talker.items():
            tracks = (track for _, track in self._takes.tracks(own) if isinstance(track, Trajectories))
            if palate != ENVELOPE:
                self._palates[talker] = read_palate(palate, tracks)
                continue
            with about(talker or own[0]):
                self._palates[talker] = palate_from_tongue(tracks)
        if palate == ENVELOPE:
            logger.info("With no trace, %s stands in for the palate", FROM_TONGUE)

    def _check_mouth(self) -> None:
        """Of a prediction, which a trace fits only in the talker's own millimetres."""
        if (palate := self._settings.palate) and palate != ENVELOPE and not self._takes.are_in_own_mouth:
            raise AaitkError(
                f"{palate} is not of the mouth that the model predicts; "
                f"give --palate {ENVELOPE}, or the --model and --speaker of this talker"
            )

    def _add(self, take: Input, track: Trajectories, rules: dict[str, Gesture]) -> None:
        settings, talker, (tier, others) = self._settings, self._takes.talker(take), self.labels[take]
        _check_fit(take, track, self.labels[take])
        palate = self._palates.get(talker)
        if is_predicted := is_prediction(track):
            self._check_mouth()
        if palate:
            track = with_constrictions(track, palate)
            lingual = sum(each.label in rules and rules[each.label].signal.endswith(DEGREE) for each in tier)
            if settings.palate != ENVELOPE:
                check_constrictions(track, palate, must_come_near=not self._given and lingual >= FEWEST_CONSTRICTIONS)
        signals = signals_of(track, settings.lowpass)
        tokens = Tokens(tier, signals, track.rate, track.start)
        columns = tokens.context({f"tier_{name}" if name in OWN_COLUMNS else name: others[name] for name in others})
        columns |= tokens.gestures(rules, settings.threshold, self._factors if is_predicted else None)
        speech = np.array([not is_silence(label) for label in tokens.labels], bool)
        for name in signals:
            columns |= tokens.summary(name, settings.at)
            moments = self._moments.setdefault(name, defaultdict(lambda: np.zeros(3)))
            if settings.zscore:
                moments[talker] += tokens.moments(name, speech)
        source = {"file": take.name.encode(errors="replace").decode(), "talker": talker}
        self._tokens.append(_table(source | ({"palate": palate.source} if palate else {}), columns))
        self._long.append(_table(source, tokens.curves(settings.points)))

    @cached_property
    def _factors(self) -> Factors:
        """For predictions. The first one says what is done to them."""
        factors, why_none = self._takes.factors(), self._takes.why_no_factors()
        if factors and 0 < self._settings.lowpass < CUTOFF_HZ:
            factors, why_none = {}, f"the model's factors do not hold for a low-pass under {CUTOFF_HZ:g} Hz"
        if factors:
            logger.info("Predicted gestures' displacements and peak speeds are multiplied by the table's factors")
        else:
            logger.info("Predicted displacements and peak speeds are not corrected, and often too low: %s", why_none)
        logger.info("See docs/measures.md for how far predicted measures can be trusted")
        return factors

    def _zscored(self, table: pa.Table) -> pa.Table:
        talkers, rows = np.unique(np.array(table["talker"].fill_null("").to_pylist(), str), return_inverse=True)
        levels = ["", "_mean", "_min", "_max", *(f"_at{100 * share:g}" for share in self._settings.at)]
        for signal, moments in self._moments.items():
            if signal.endswith(REBUILT_SUFFIX):
                continue
            count, total, squares = np.reshape([moments[talker] for talker in talkers], (-1, 3))[rows].T
            with np.errstate(invalid="ignore", divide="ignore"):
                mean = total / count
                deviation = np.sqrt(squares / count - mean**2)
            deviation[deviation < 1e-4] = np.nan
            for ending, centre in [*((each, mean) for each in dict.fromkeys(levels)), ("_peak_speed", 0)]:
                if (place := table.schema.get_field_index(name := signal + ending)) >= 0:
                    scores = (table[name].to_numpy() - centre) / deviation
                    table = table.set_column(place, name, _array(scores.astype(np.float32)))
        return table


def _check_fit(take: Input, track: Trajectories, labels: Labels) -> None:
    tier, end = labels[0], track.start + len(track.values) / track.rate
    if len(track.values) < 3:
        raise AaitkError("it is too short to measure; leave it out")
    if not any(interval.label for interval in tier):
        raise AaitkError("its tier has no labels; label it, or choose another with --tier")
    last = max(interval.end for interval in tier)
    mismatch = f"the labels end at {last:.2f} s but the trajectories at {end:.2f} s; check that they belong together"
    # Labels that end in a pause are meant to reach the end. Others may list only some of the speech.
    is_early = last < end - MAX_OVERHANG_S and any(interval.start < interval.end for interval in tier)
    if last > end + MAX_OVERHANG_S or (is_early and is_silence(tier[-1].label)):
        raise AaitkError(mismatch)
    if is_early:
        logger.warning("%s: %s", take, mismatch)


def _table(source: dict[str, str], columns: Columns) -> pa.Table:
    rows = len(columns["token"])
    repeated = {name: np.full(rows, text, object) for name, text in source.items()}
    return pa.table({name: _array(values) for name, values in (repeated | columns).items()})


def _array(values: np.ndarray) -> pa.Array:
    """With null for NaN and for empty text."""
    if values.dtype == object:
        return pa.array(values, pa.string(), mask=values == "")
    return pa.array(values, mask=np.isnan(values))
