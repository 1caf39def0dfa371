"""Measuring every token of many recordings."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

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
from aaitk.ema.tract_variables import DEGREE
from aaitk.errors import AaitkError, about, naming
from aaitk.inference.bulk.inputs import Input
from aaitk.io.folders import as_path
from aaitk.io.interval import LabelTier
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.corrections import SUFFIX, Marks, read_corrections
from aaitk.measures.gesture_rows import GestureRows
from aaitk.measures.gestures import alphabet_of, gestures_by_place
from aaitk.measures.methods import Methods
from aaitk.measures.positions import is_prediction
from aaitk.measures.repetitions import cycles, rhythm
from aaitk.measures.settings import FilePath, Settings
from aaitk.measures.signals import Signals, signal_named
from aaitk.measures.tables import Columns, as_arrow, joined, length
from aaitk.measures.takes import Takes
from aaitk.measures.tiers import TokenTier, token_tiers, with_overlaps
from aaitk.measures.tokens import Tokens
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    import pyarrow

logger = logging.getLogger(__name__)

MAX_OVERHANG_S = 1.0  # recorders stop their audio and their sensors a few tenths of a second apart
FEWEST_CONSTRICTIONS = 3  # among so many consonants of the tongue, one must come near the palate
ENVELOPE = "tongue"


@dataclass(frozen=True)
class Measures:
    """What `aaitk.measure` gives. docs/measures.md lists the columns.

    `tokens`, `long` and `lags` are pyarrow Tables, whose `to_pandas()` gives a DataFrame. They need
    `pip install "aaitk[tables]"`. Times are in seconds, positions in mm, and speeds in mm/s.

    Attributes:
        tokens: a row for each token.
        long: a row for each point of each token.
        lags: a row for each match of a pattern.
        columns: those three by name, each as a dict of NumPy arrays.
        methods: the settings, as sentences for a paper.
    """

    columns: dict[str, Columns]
    methods: str

    @cached_property
    def tokens(self) -> "pyarrow.Table":
        return as_arrow(self.columns["tokens"])

    @cached_property
    def long(self) -> "pyarrow.Table":
        return as_arrow(self.columns["long"])

    @cached_property
    def lags(self) -> "pyarrow.Table":
        return as_arrow(self.columns["lags"])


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
        tier: the tier whose intervals are the tokens, or a list of them. By default each talker's phone tier.
        gestures: a list of rules like `"p,b,m=LA:min"`. By default each consonant has the gesture of its place.
        every: a gesture like `"LA:min"`, or a list. Each one that is found is a token, and no labels are needed.
        lags: a pattern of labels like `"k l *"`, or a list, whose matches make the table `lags`.
        alphabet: of the labels: `arpabet`, `ipa`, `sampa` or `pinyin`. By default it is detected.
        speed: `"tangential"` for landmarks from the sensor's speed in the plane. By default that of the signal.
        threshold: the share of its peak speed at which a movement starts and ends. By default 0.2.
        at: the proportions of each token at which the signals are given. By default `[0.5]`.
        points: how many points each token has in the long table. By default 11.
        lowpass: the smoothing filter's cutoff in Hz, or 0 for no filter. By default 20.
        zscore: whether to give the signals as z-scores of each talker. By default False.
        palate: adds constrictions, from a trace's file, a data directory's traces, or `"tongue"`.
        corrections: the folder of TextGrids of landmarks, as you have edited them.

    Returns:
        Measures, with the tables `tokens`, `long` and `lags`.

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
    for error in study.failures():
        raise error
    return study.measures()


class Found(NamedTuple):
    label: str
    signal: str
    times: list[float]  # the seven landmarks in seconds, or none
    middle_s: float  # of its token
    problem: str


def gestures_in(tiers: Sequence[TokenTier], track: Trajectories, settings: Settings) -> list[Found]:
    """What `measure` finds in one recording."""
    signals, labels = Signals(track, settings.lowpass, settings.given), _labels_of(tiers)
    for gesture in settings.given:
        signal_named(gesture.signal, signals.columns, "for a gesture")
    rules = settings.rules(labels, settings.alphabet or alphabet_of(labels))
    rows = GestureRows(Tokens(tiers, signals), rules, settings.threshold, settings.speed == "tangential")
    found = rows.marks.labels, rows.followed, rows.marks.times.tolist(), rows.marks.seconds.mean(axis=1).tolist()
    return [
        Found(label, "" if problem else signal, [] if problem else times, middle, problem)
        for label, signal, times, middle, problem in zip(*found, rows.problems, strict=True)
    ]


class Study:
    def __init__(self, takes: Takes, settings: Settings) -> None:
        self._takes, self._settings, self._methods = takes, settings, Methods(settings)
        self._tables: dict[str, list[Columns]] = {"tokens": [], "long": [], "lags": []}
        self._moments: dict[str, dict[str, np.ndarray]] = {}  # by signal, then by talker
        self._palates: dict[str, Palate] = {}
        self._labels: dict[Input, tuple[list[TokenTier], list[LabelTier]]] = {}
        self.landmarks: dict[Input, tuple[list[TokenTier], Marks]] = {}
        names = [each.name + SUFFIX for each in takes.inputs]
        if settings.corrections and not any(Path(settings.corrections, name).is_file() for name in names):
            raise AaitkError(f"{settings.corrections} has no corrections, such as {names[0]}; give their folder")
        pools_talkers = (settings.zscore or settings.palate == ENVELOPE) and len(takes.inputs) > 1
        if pools_talkers and (nameless := [each for each in takes.inputs if not takes.talker(each)]):
            option = "--zscore" if settings.zscore else f"--palate {ENVELOPE}"
            raise AaitkError(f"{option} needs to know who spoke in {nameless[0]}; list it in --utt2spk FILE")

    def failures(self) -> Iterator[AaitkError]:
        """Measures each recording, and gives the error of any that cannot be measured."""
        settings = self._settings
        for take in self._takes.inputs:
            try:
                tiers = [] if settings.every else self._takes.labels(take)
                chosen = [] if settings.every else token_tiers(tiers, settings.tiers, self._takes.talker(take))
                self._labels[take] = chosen, tiers
            except AaitkError as error:
                yield naming(take, error)
        if not self._labels:
            return
        labels = _labels_of(each for chosen, _ in self._labels.values() for each in chosen)
        alphabet = alphabet_of(labels)
        used = {each.lower() for each in settings.rules(labels, settings.alphabet or alphabet)}
        if not settings.every and (absent := [each for each in settings.given_rules if each.lower() not in used]):
            logger.warning("No token has the label %s, for which a gesture is given", ", ".join(absent))
        self._find_palates()
        for take, track in self._takes.tracks(list(self._labels)):
            try:
                if isinstance(track, AaitkError):
                    raise track
                self._add(take, track, alphabet)
            except AaitkError as error:
                yield naming(take, error)

    def measures(self) -> Measures:
        if not self._tables["tokens"]:
            raise AaitkError("nothing could be measured")
        for gesture in self._settings.given:
            signal_named(gesture.signal, self._moments, "for a gesture")
        tables = {name: joined(parts) for name, parts in self._tables.items()}
        for pattern in self._settings.patterns:
            if pattern.typed not in tables["lags"]["pattern"]:
                logger.warning("No tokens match the pattern %r", pattern.typed)
        if self._settings.zscore:
            self._zscore(tables["tokens"])
            self._zscore(tables["long"])
        return Measures(tables, str(self._methods))

    def _find_palates(self) -> None:
        if not (palate := self._settings.palate):
            return
        by_talker = defaultdict(list)
        for take in self._labels:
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

    def _add(self, take: Input, track: Trajectories, usual_alphabet: str) -> None:
        settings, methods, talker = self._settings, self._methods, self._takes.talker(take)
        tiers, all_tiers = self._labels[take]
        _check_fit(take, track, tiers)
        if is_predicted := is_prediction(track):
            self._check_mouth()
            tiers = [with_overlaps(each, all_tiers) for each in tiers]
        labels = _labels_of(tiers) if tiers else set(settings.given_rules)
        alphabet = settings.alphabet or alphabet_of(labels, usual_alphabet)
        rules = settings.rules(labels, alphabet)
        if palate := self._palates.get(talker):
            track = with_constrictions(track, palate)
            lingual = {label for label, own in rules.items() if own[0].signal.endswith(DEGREE) and not settings.given}
            count = sum(each.label in lingual for tier in tiers for each in tier.intervals)
            if settings.palate != ENVELOPE:
                check_constrictions(track, palate, must_come_near=count >= FEWEST_CONSTRICTIONS)
            methods.palates.add(palate.source)
        signals = Signals(track, settings.lowpass, settings.given)
        for gesture in settings.given if settings.every else ():
            signal_named(gesture.signal, signals.columns, "for a gesture")
            tiers.append(TokenTier(str(gesture), talker, cycles(signals.curve(gesture), str(gesture))))
        if not len((tokens := Tokens(tiers, signals)).labels):
            raise AaitkError(f"it has no {' or '.join(rules)} gesture; leave it out")
        rows = GestureRows(tokens, rules, settings.threshold, settings.speed == "tangential")
        if settings.corrections and (edited := Path(settings.corrections, take.name + SUFFIX)).is_file():
            for row, times in read_corrections(edited, rows.marks).items():
                rows.correct(row, times)
                methods.corrected += 1
        factors = self._factors if is_predicted else None
        source = {"file": take.name.encode(errors="replace").decode(), "talker": "", "source": str(track.origin)}
        table = _stamped(source | ({"palate": palate.source} if palate else {}), tokens.context, rows.tokens)
        table |= rows.columns(factors, track.origin.borrowed, bool(settings.corrections))
        for pattern in settings.patterns:
            self._tables["lags"].append(pattern.lags(table, gestures_by_place(labels, alphabet), alphabet == "arpabet"))
        table |= rhythm(take.name, table) if settings.every else {}
        speech = np.array([not is_silence(label) for label in tokens.labels], bool)
        for name in signals.columns:
            table |= {column: values[rows.tokens] for column, values in tokens.summary(name, settings.at).items()}
            moments = self._moments.setdefault(name, defaultdict(lambda: np.zeros(3)))
            for who in {each.talker for each in tiers} if settings.zscore else ():
                moments[who] += tokens.moments(name, speech & (tokens.context["talker"] == who))
        self._tables["tokens"].append(table)
        self._tables["long"].append(_stamped(source, tokens.curves(settings.points), slice(None)))
        self.landmarks[take] = tiers, rows.marks
        methods.add_source(track.origin, track.rate, signals.rate)
        methods.alphabets.add(alphabet)
        methods.rules |= rules
        methods.has_factors |= bool(factors)

    @cached_property
    def _factors(self) -> Factors:
        """For predictions. The first one says what is done to them."""
        factors, why_none = self._takes.factors(), self._takes.why_no_factors()
        if factors and 0 < self._settings.lowpass < CUTOFF_HZ:
            factors, why_none = {}, f"the model's factors do not hold for a low-pass under {CUTOFF_HZ:g} Hz"
        if not factors:
            logger.info("Predicted displacements and peak speeds are not corrected, and often too low: %s", why_none)
        logger.info("See docs/measures.md for how far predicted measures can be trusted")
        return factors

    def _zscore(self, table: Columns) -> None:
        talkers, rows = np.unique(table["talker"].astype(str), return_inverse=True)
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
                if (name := signal + ending) in table:
                    table[name] = ((table[name] - centre) / deviation).astype(np.float32)


def _check_fit(take: Input, track: Trajectories, tiers: Sequence[TokenTier]) -> None:
    tier, end = [each for own in tiers for each in own.intervals], track.start + len(track.values) / track.rate
    if len(track.values) < 3:
        raise AaitkError("it is too short to measure; leave it out")
    if not tiers:
        return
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


def _labels_of(tiers: Iterable[TokenTier]) -> set[str]:
    return {each.label for tier in tiers for each in tier.intervals} - {""}


def _stamped(source: dict[str, str], table: Columns, rows: np.ndarray | slice) -> Columns:
    """Those rows of the table, after a column for each fact of their recording."""
    whole = {name: np.full(length(table), text, object) for name, text in source.items()} | table
    return {name: values[rows] for name, values in whole.items()}
