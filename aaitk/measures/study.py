"""Measuring every token of many recordings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aaitk.align.phone_set import is_silence
from aaitk.data.ema import palate_of
from aaitk.data.recording import Recording
from aaitk.data.recording_set import Given, RecordingSet
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.dsp.prosody import PROSODY, prosody
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.movement import CUTOFF_HZ
from aaitk.ema.palate import ENVELOPE, Palate, check_constrictions, with_constrictions
from aaitk.ema.reader import EmaReader
from aaitk.ema.tract_variables import DEGREE
from aaitk.errors import AaitkError, naming, option
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model
from aaitk.inference.predictor import Outcome, Predictor
from aaitk.io.interval import LabelTier
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.corrections import SUFFIX, Marks, read_corrections
from aaitk.measures.gesture_rows import GestureRows
from aaitk.measures.gestures import Rules, alphabet_of, gestures_by_place
from aaitk.measures.methods import Methods
from aaitk.measures.repetitions import cycles, rhythm
from aaitk.measures.settings import FilePath, Settings
from aaitk.measures.signals import Signals, signal_named
from aaitk.measures.tables import Columns, as_arrow, joined, length
from aaitk.measures.tiers import TokenTier, token_tiers, with_overlaps
from aaitk.measures.tokens import Tokens
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    import pyarrow

logger = logging.getLogger(__name__)

FEWEST_CONSTRICTIONS = 3  # among so many consonants of the tongue, one must come near the palate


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
    inputs: Given,
    textgrids: FilePath | None = None,
    *,
    utt2spk: FilePath | None = None,
    model: FilePath | None = None,
    device: str = "cpu",
    speaker: str | None = None,
    channel: int | None = None,
    ema: EmaReader | None = None,
    **settings: Any,
) -> Measures:
    """Measure each labelled token, as `aaitk measure` does. docs/measures.md explains the measures.

    Args:
        inputs: a path or a list of them: audio, EMA files, files from `invert`, folders, or a data directory.
        textgrids: a folder of TextGrids, or one recording's. By default each lies beside its recording.
        utt2spk: a file with a table of each recording's name and talker.
        model: the name or file of a model to invert all audio. By default `general` inverts what has no trajectories.
        device: where that model runs: `cpu`, `cuda` or `mps`.
        speaker: who spoke, if the model was trained on them.
        channel: the audio channel, from 1. By default the one with the speech.
        ema: an EmaReader, for EMA files that do not say how to read them.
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
        palate: adds constrictions, from a trace, a folder of each talker's trace, or `"tongue"`.
        palate_sensor: the sensor or channel that was drawn along the palate. By default `TT`.
        corrections: the folder of TextGrids of landmarks, as you have edited them.

    Returns:
        Measures, with the tables `tokens`, `long` and `lags`.

    Raises:
        AaitkError, at the first recording that cannot be measured.
    """
    study = Study(inputs, textgrids, utt2spk, model, device, speaker, channel, ema, **settings)
    return study.run(study.recordings, _stopping)


@contextmanager
def _stopping(recording: Recording) -> Iterator[None]:
    try:
        yield
    except AaitkError as error:
        raise naming(recording, error) from error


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
    """The arguments are those of `measure`."""

    def __init__(
        self,
        inputs: Given,
        textgrids: FilePath | None = None,
        utt2spk: FilePath | None = None,
        model: FilePath | None = None,
        device: str = "cpu",
        speaker: str | None = None,
        channel: int | None = None,
        ema: EmaReader | None = None,
        **how: Any,
    ) -> None:
        self.settings = settings = Settings(**how)
        self.recordings = RecordingSet(
            inputs, labels=textgrids, talkers=utt2spk, talker=speaker, channel=channel, ema=ema, leave_out=[self._trace]
        )
        self._heard = {each for each in self.recordings if _is_heard(each, self.recordings.paths, bool(model))}
        self._model, self._device, self._speaker = str(model or "general"), device, speaker
        if model and (saved := [each for each in self.recordings if each.has_labels and each not in self._heard]):
            logger.warning("%s is not used for %s, or any other file of trajectories", model, saved[0])
        edited = {each: Path(settings.corrections or "", each.name + SUFFIX) for each in self.recordings}
        self.corrections = {each: path for each, path in edited.items() if settings.corrections and path.is_file()}
        if settings.corrections and not self.corrections:
            raise AaitkError(f"there are no corrections such as {edited[self.recordings[0]]}; give their folder")
        self.landmarks: dict[Recording, tuple[list[TokenTier], Marks]] = {}
        self._methods = Methods(settings)
        self._tables: dict[str, list[Columns]] = {"tokens": [], "long": [], "lags": []}
        self._moments: dict[str, dict[str, np.ndarray]] = {}  # by signal, then by talker and source

    def files(self) -> list[Path | None]:
        """What is read, besides the recordings themselves."""
        labels = [each.label_source.file for each in self.recordings if each.label_source]
        return [*labels, self._trace, find_model(self._model) if self._heard else None]

    def run(
        self, recordings: Iterable[Recording], attempt: Callable[[Recording], AbstractContextManager[None]]
    ) -> Measures:
        """`attempt` is the block in which a recording may fail."""
        settings, labelled = self.settings, dict[Recording, tuple[list[TokenTier], list[LabelTier]]]()
        for each in recordings:
            with attempt(each):
                tiers = [] if settings.every else each.tiers()
                labelled[each] = [] if settings.every else token_tiers(tiers, settings.tiers, each.talker), tiers
        for each, (chosen, _) in labelled.items() if len(labelled) > 1 else ():
            is_named = each.talker or (chosen and all(tier.talker for tier in chosen))
            if (settings.zscore and not is_named) or (settings.palate == ENVELOPE and not each.talker):
                asked = option("zscore", True) if settings.zscore else option("palate", ENVELOPE)
                raise AaitkError(f"{asked} needs to know who spoke in {each}; list it in {option('utt2spk', 'FILE')}")
        labels = _labels_of(tier for chosen, _ in labelled.values() for tier in chosen)
        alphabet = alphabet_of(labels)
        used = {each.lower() for each in settings.rules(labels, settings.alphabet or alphabet)}
        if labels and (absent := [each for each in settings.given_rules if each.lower() not in used]):
            logger.warning("No token has the label %s, for which a gesture is given", ", ".join(absent))
        palates = self._palates(settings.palate, list(labelled)) if settings.palate else {}
        for each, track in self._tracks(list(labelled)):
            with attempt(each):
                if isinstance(track, AaitkError):
                    raise track
                self._add(each, track, *labelled[each], alphabet, palates.get(each))
        return self._measures()

    @property
    def _trace(self) -> Path | None:
        return Path(palate) if (palate := self.settings.palate) and palate != ENVELOPE else None

    @cached_property
    def _predictor(self) -> Predictor:
        model = Model.load(find_model(self._model), self._device)
        model.card.warn_of_limits()
        speaker = self._speaker and model.speaker_named(self._speaker)
        logger.info(
            "Measuring what %s predicts from the audio, in %s", self._model, model.describe_mouth(speaker or AVERAGE)
        )
        return Predictor(model, self._heard, speaker)

    def _tracks(self, recordings: Sequence[Recording]) -> Iterator[tuple[Recording, Outcome]]:
        heard = [each for each in recordings if each in self._heard]
        predictions = self._predictor.outcomes(heard) if heard else iter(())
        for each in recordings:
            try:
                track = next(predictions)[1] if each in self._heard else each.trajectories()
            except AaitkError as error:
                track = error
            if self._trace and isinstance(track, Trajectories) and _is_of_another_mouth(track):
                remedy = f"give {option('palate', ENVELOPE)}, or predict with a model and speaker of this talker"
                raise AaitkError(f"{self._trace} is not of the mouth that the model predicts for {each}; {remedy}")
            yield each, track

    def _palates(self, given: FilePath, recordings: Sequence[Recording]) -> dict[Recording, Palate]:
        mouths, palates = defaultdict(list), dict[Recording, Palate]()
        for each in recordings:
            mouths[each.talker or each.place.parent, each in self._heard, each.origin.model].append(each)
        talkers = len({each.talker or each.place.parent for each in recordings})
        for own in mouths.values():
            tracks = (track for _, track in self._tracks(own) if isinstance(track, Trajectories))
            speaker = self._speaker or own[0].origin.speaker
            palates |= dict.fromkeys(own, palate_of(given, own, tracks, talkers, self.settings.palate_sensor, speaker))
        return palates

    def _add(
        self,
        recording: Recording,
        track: Trajectories,
        tiers: list[TokenTier],
        all_tiers: list[LabelTier],
        usual_alphabet: str,
        palate: Palate | None,
    ) -> None:
        settings, origin = self.settings, track.origin
        if len(track.values) < 3:
            raise AaitkError("it is too short to measure; leave it out")
        if not (labels := _labels_of(tiers) if tiers else set(settings.given_rules)):
            raise AaitkError(f"its tier has no labels; label it, or choose another with {option('tier')}")
        if tiers:
            recording.check_span(
                max((each.intervals for each in tiers if each.intervals), key=lambda each: each[-1].end), track
            )
        if origin.kind == "predicted":
            tiers = [with_overlaps(each, all_tiers) for each in tiers]
        alphabet = settings.alphabet or alphabet_of(labels, usual_alphabet)
        rules = settings.rules(labels, alphabet)
        signals = Signals(
            self._against(palate, track, tiers, rules) if palate else track, settings.lowpass, settings.given
        )
        for gesture in settings.given if settings.every else ():
            signal_named(gesture.signal, signals.columns, "for a gesture")
            tiers.append(TokenTier(str(gesture), recording.talker, cycles(signals.curve(gesture), str(gesture))))
        if not len((tokens := Tokens(tiers, signals)).labels):
            raise AaitkError(f"it has no {' or '.join(rules)} gesture; leave it out")
        rows = GestureRows(tokens, rules, settings.threshold, settings.speed == "tangential")
        corrected = read_corrections(self.corrections[recording], rows.marks) if recording in self.corrections else {}
        for row, times in corrected.items():
            rows.correct(row, times)

        # The factors were found for the speed of one signal, after the usual low-pass.
        factors = origin.factors if settings.speed == "signal" and not 0 < settings.lowpass < CUTOFF_HZ else {}
        source = {"file": recording.name.encode(errors="replace").decode(), "talker": "", "source": str(origin)}
        table = _stamped(source | ({"palate": palate.source} if palate else {}), tokens.context, rows.tokens)
        table |= rows.columns(factors if origin.kind == "predicted" else None, origin.borrowed, bool(self.corrections))
        for pattern in settings.patterns:
            self._tables["lags"].append(pattern.lags(table, gestures_by_place(labels, alphabet), alphabet == "arpabet"))
        table |= rhythm(recording.name, table) if settings.every else {}
        curves = tokens.curves(settings.points)
        if voice := _voice(recording, track):
            table |= {name: values[rows.tokens] for name, values in tokens.voice(voice).items()}
            curves |= dict(zip(PROSODY, voice.at(curves["time_s"], PROSODY).T.astype(np.float32), strict=True))
            self._methods.has_voice = True
        speech = np.array([not is_silence(label) for label in tokens.labels], bool)
        for name in signals.columns:
            table |= {column: values[rows.tokens] for column, values in tokens.summary(name, settings.at).items()}
            moments = self._moments.setdefault(name, defaultdict(lambda: np.zeros(3)))
            for who in {each.talker for each in tiers} if settings.zscore else ():
                moments[f"{who} {origin}"] += tokens.moments(name, speech & (tokens.context["talker"] == who))
        self._tables["tokens"].append(table)
        self._tables["long"].append(_stamped(source, curves, slice(None)))
        self.landmarks[recording] = tiers, rows.marks
        self._methods.add(track, signals.rate, alphabet, rules, palate, len(corrected), bool(factors))

    def _against(self, palate: Palate, track: Trajectories, tiers: list[TokenTier], rules: Rules) -> Trajectories:
        track = with_constrictions(track, palate)
        lingual = {label for label, own in rules.items() if own[0].signal.endswith(DEGREE) and not self.settings.given}
        count = sum(each.label in lingual for tier in tiers for each in tier.intervals)
        if self._trace:
            check_constrictions(track, palate, must_come_near=count >= FEWEST_CONSTRICTIONS)
        return track

    def _measures(self) -> Measures:
        if not self._tables["tokens"]:
            raise AaitkError("nothing could be measured")
        for gesture in self.settings.given:
            signal_named(gesture.signal, self._moments, "for a gesture")
        tables = {name: joined(parts) for name, parts in self._tables.items()}
        for pattern in self.settings.patterns:
            if pattern.typed not in tables["lags"]["pattern"]:
                logger.warning("No tokens match the pattern %r", pattern.typed)
        if self.settings.zscore:
            self._zscore(tables["tokens"])
            self._zscore(tables["long"])
        if "peak_speed_factor" in tables["tokens"]:
            logger.info("Predicted sizes and speeds are rough: docs/measures.md says how far they can be trusted")
        return Measures(tables, str(self._methods))

    def _zscore(self, table: Columns) -> None:
        talkers, rows = np.unique((table["talker"] + " " + table["source"]).astype(str), return_inverse=True)
        levels = ["", "_mean", "_min", "_max", *(f"_at{100 * share:g}" for share in self.settings.at)]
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


def _is_heard(recording: Recording, named: Sequence[Path], has_model: bool) -> bool:
    """Whether its audio is to be inverted. A file of trajectories that is named is measured as it is."""
    is_named = recording.trajectory_file in named and recording.trajectory_file != recording.audio_source
    return recording.has_audio and (not recording.has_trajectories or (has_model and not is_named))


def _voice(recording: Recording, track: Trajectories) -> Trajectories | None:
    """Pitch and intensity: those that were saved with the trajectories, or else the audio's."""
    if set(PROSODY) <= set(track.channels):
        return track
    try:
        values = prosody(recording.blocks() if recording.has_audio else [])
    except AaitkError as error:
        logger.warning("%s has no pitch or intensity: %s", recording.name, error)
        return None
    return Trajectories(values, PROSODY, FRAME_RATE, start=frame_times(1).item()) if len(values) > 1 else None


def _is_of_another_mouth(track: Trajectories) -> bool:
    return track.origin.kind == "predicted" and (track.mouth == TYPICAL or track.mouth != track.origin.speaker)


def _labels_of(tiers: Iterable[TokenTier]) -> set[str]:
    return {each.label for tier in tiers for each in tier.intervals} - {""}


def _stamped(source: dict[str, str], table: Columns, rows: np.ndarray | slice) -> Columns:
    """Those rows of the table, after a column for each fact of their recording."""
    whole = {name: np.full(length(table), text, object) for name, text in source.items()} | table
    return {name: values[rows] for name, values in whole.items()}
