"""Measuring every token of many recordings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aaitk import __version__
from aaitk.data.ema import palate_of, trace_files
from aaitk.data.recording import Recording
from aaitk.data.recording_set import FilePath, Given, RecordingSet
from aaitk.dsp.prosody import CEILING_HZ, FLOOR_HZ, PITCH
from aaitk.ema.mouth import MIN_SCALE, Mouth
from aaitk.ema.palate import ENVELOPE, Palate
from aaitk.ema.reader import EmaReader
from aaitk.errors import AaitkError, about, counted, logger, option, require_extra
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, TrainedModel
from aaitk.inference.predictor import Outcome, Predictor
from aaitk.io.atomic import is_stream
from aaitk.io.columns import Columns, as_arrow, joined, length, write_table
from aaitk.io.folders import as_path
from aaitk.measures.corrections import SUFFIX, is_corrected, write_landmarks
from aaitk.measures.gestures import alphabet_of
from aaitk.measures.settings import Settings
from aaitk.measures.signals import signal_named
from aaitk.measures.take import Take
from aaitk.measures.timing import PAUSE
from aaitk.measures.tokens import TokenTier, labels_of, token_tiers
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    import pyarrow


Attempt = Callable[[Recording], AbstractContextManager[None]]  # the block in which one recording may fail
TABLES = ("tokens", "long", "lags")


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
        failed: the name of each recording that was left out, with the cause.
    """

    columns: dict[str, Columns]
    methods: str
    failed: dict[str, str]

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
    out: FilePath | None = None,
    long: FilePath | None = None,
    landmarks: FilePath | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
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
        out, long, landmarks, figure, overwrite: what to write, as for the command. By default nothing.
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
        lowpass: the smoothing filter's cutoff in Hz, or 0 for none. By default 20, unless `clean` has filtered.
        zscore: whether to give the signals as z-scores of each talker. By default False.
        palate: adds constrictions, from a trace, a folder of each talker's trace, or `"tongue"`.
        palate_sensor: the sensor or channel that was drawn along the palate. By default `TT`.
        corrections: the folder of TextGrids of landmarks, as you have edited them.

    Returns:
        Measures, with the tables `tokens`, `long` and `lags`.

    Raises:
        AaitkError, at the first recording that cannot be measured. With `out`, it is named and the rest go on.
    """
    how, traces = Settings(**settings), trace_files(settings.get("palate"))
    files = _files(how, *(as_path(each) if each else None for each in (out, long, figure)))
    recordings = RecordingSet(
        inputs, labels=textgrids, talkers=utt2spk, talker=speaker, channel=channel, ema=ema, leave_out=traces
    )
    tracks = _Tracks(recordings, model, device, speaker)
    grids = {each: Path(landmarks, each.name + SUFFIX) for each in recordings if landmarks}
    # A TextGrid with corrections is never replaced, and the table always has them.
    if corrections := {each: path for each, path in grids.items() if is_corrected(path)}:
        logger.info("Keeping %s with your corrections in %s", counted(len(corrections), "TextGrid"), landmarks)
    own = {each: [path] for each, path in grids.items() if each not in corrections}
    if how.corrections:
        edited = {each: Path(how.corrections, each.name + SUFFIX) for each in recordings}
        if not any(map(Path.is_file, edited.values())):
            raise AaitkError(f"there are no corrections such as {edited[recordings[0]]}; give their folder")
        corrections |= {each: path for each, path in edited.items() if path.is_file()}
    reads = [*(each.label_source.file for each in recordings if each.label_source), *traces, tracks.model_file]
    with recordings.writing(
        "measure", lambda each: own.get(each, []), shared=files.values(), reads=reads, overwrite=overwrite
    ) as batch:
        takes = _takes(batch.recordings, tracks, how, corrections, batch.attempt if out else about)
        tables = _tables(takes.values(), how, bool(corrections))
        if figure:
            from aaitk.measures.figure import draw_tokens  # matplotlib is slow to import

            draw_tokens(files["figure"], tables["tokens"], tables["long"], how.zscore)
        for name in files.keys() & TABLES:
            write_table(files[name], tables[name])
        for each in own.keys() & takes.keys() - batch.kept:
            write_landmarks(grids[each], takes[each].tiers, takes[each].marks)
    count, into = counted(length(tables["tokens"]), "token"), f", into {', '.join(map(str, files.values()))}"
    logger.info("Measured %s in %d of %s%s", count, len(takes), counted(batch.total, "recording"), into * bool(files))
    for problem, rows in Counter(tables["tokens"]["problem"]).most_common():
        logger.info("%8d  %s", rows, problem or "with landmarks")
    if "peak_speed_factor" in tables["tokens"]:
        logger.info("Predicted sizes and speeds are rough: docs/measures.md says how far they can be trusted")
    logger.info("For your methods section: %s", text := _methods(how, takes.values(), tables["tokens"]))
    return Measures(tables, text, batch.failed)


class _Tracks:
    """Each recording's trajectories; or a prediction, if it has none, or if a model is given and no file of them."""

    def __init__(self, recordings: RecordingSet, model: FilePath | None, device: str, speaker: str | None) -> None:
        self.speaker, named = speaker, set(recordings.paths) - {each.audio_source for each in recordings}
        given = {each for each in recordings if each.trajectory_file in named}
        self.heard = {each for each in recordings if each.has_audio and (model or not each.has_trajectories)} - given
        if model and (saved := [each for each in recordings if each.has_labels and each not in self.heard]):
            logger.warning("%s is not used for %s, or any other file of trajectories", model, saved[0])
        self.model_file = find_model(name := str(model or "general")) if self.heard else None
        if self.model_file:
            loaded = TrainedModel.load(self.model_file, device)
            loaded.card.warn_of_limits()
            self.speaker = speaker and loaded.speaker_named(speaker)
            mouth = loaded.describe_mouth(self.speaker or AVERAGE)
            logger.info("Measuring what %s predicts from the audio, in %s", name, mouth)
            self._predictor = Predictor(loaded, self.heard, self.speaker)

    def of(self, recordings: Collection[Recording]) -> Iterator[tuple[Recording, Outcome]]:
        heard = [each for each in recordings if each in self.heard]
        predictions = self._predictor.outcomes(heard) if heard else iter(())
        for each in recordings:
            try:
                yield next(predictions) if each in self.heard else (each, each.trajectories())
            except AaitkError as error:
                yield each, error

    def palates(self, given: FilePath, recordings: Iterable[Recording], sensor: str | None) -> dict[Recording, Palate]:
        mouths, palates = defaultdict(list), dict[Recording, Palate]()
        for each in recordings:
            mouths[each.talker or each.place.parent, each in self.heard, each.origin.model].append(each)
        for own in mouths.values():
            speaker, talkers = self.speaker or own[0].origin.speaker, len({talker for talker, *_ in mouths})
            tracks = (track for _, track in self.of(own) if isinstance(track, Trajectories))
            palates |= dict.fromkeys(own, palate_of(given, own, tracks, talkers, sensor, speaker))
        return palates


def _files(settings: Settings, out: Path | None, long: Path | None, figure: Path | None) -> dict[str, Path]:
    """The outputs of all recordings together, by what they hold."""
    for table in filter(None, (out, long)):
        if table.suffix.lower() == ".parquet":
            require_extra("tables", f"writing {table}")
        elif table.suffix.lower() != ".csv" and (not is_stream(table) or (table is out and settings.lags)):
            raise AaitkError(f"{table} is no name for a table; end it in .csv or .parquet")
    if figure and figure.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise AaitkError(f"{figure} is no name for a figure; end it in .png, .pdf or .svg")
    if (long or figure) and not settings.points:
        raise AaitkError("a token cannot have 0 points; give 2 or more")
    lags = out.with_suffix(f".lags{out.suffix}") if out and settings.lags else None
    return {name: path for name, path in zip((*TABLES, "figure"), (out, long, lags, figure), strict=True) if path}


def _takes(
    recordings: list[Recording], tracks: _Tracks, how: Settings, corrections: Mapping[Recording, Path], attempt: Attempt
) -> dict[Recording, Take]:
    tiers: dict[Recording, list[TokenTier]] = {each: [] for each in recordings if how.every}
    is_labelled = any(each.has_labels for each in recordings)  # if none is, that is said once
    for each in () if how.every else recordings:
        with attempt(each) if is_labelled else nullcontext():
            chosen = token_tiers(each.tiers(), how.tiers, each.talker)
            if not labels_of(chosen):
                raise AaitkError(f"its tier has no labels; label it, or choose another with {option('tier')}")
            tiers[each] = chosen
    for each in (each for each in tiers if not each.talker and len(tiers) > 1):
        if how.palate == ENVELOPE or (how.zscore and not min((tier.talker for tier in tiers[each]), default="")):
            asked = option("palate", ENVELOPE) if how.palate == ENVELOPE else option("zscore", True)
            raise AaitkError(f"{asked} needs to know who spoke in {each}; list it in {option('utt2spk', 'FILE')}")
    alphabet = alphabet_of(labels := labels_of(tier for own in tiers.values() for tier in own))
    used = {label.lower() for label in how.rules(labels, how.alphabet or alphabet)}
    if labels and (absent := [label for label in how.given_rules if label.lower() not in used]):
        logger.warning("No token has the label %s, for which a gesture is given", ", ".join(absent))
    palates, takes = tracks.palates(how.palate, tiers, how.palate_sensor) if how.palate else {}, {}
    for each, track in tracks.of(tiers):
        with attempt(each):
            if isinstance(track, AaitkError):
                raise track
            takes[each] = Take(each, track, tiers[each], how, alphabet, palates.get(each), corrections.get(each))
    if not takes:
        raise AaitkError("nothing could be measured")
    return takes


def _tables(takes: Collection[Take], settings: Settings, has_corrections: bool) -> dict[str, Columns]:
    signals = dict.fromkeys(name for take in takes for name in take.signals)
    for gesture in settings.given:
        signal_named(gesture.signal, signals)
    tables = {name: joined([take.tables.pop(name) for take in takes]) for name in TABLES}
    for pattern in settings.patterns:
        if pattern.typed not in tables["lags"]["pattern"]:
            logger.warning("No tokens match the pattern %r", pattern.typed)
    for table in () if has_corrections else tables.values():
        table.pop("corrected", None)
    for table in (tables["tokens"], tables["long"]) if settings.zscore else ():
        _zscore(table, takes, settings.at)
    return tables


def _zscore(table: Columns, takes: Collection[Take], at: Sequence[float]) -> None:
    """A talker's predictions and measurements lie in different mouths, so each source has its own mean."""
    moments: dict[tuple[str, str], dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for take in takes:
        for (talker, signal), own in take.moments.items():
            moments[talker, str(take.origin)][signal].append(own)
    endings = {"", "_mean", "_min", "_max", "_peak_speed", *(f"_at{100 * share:g}" for share in at)}
    for (talker, source), signals in moments.items():
        rows = (table["talker"] == talker) & (table["source"] == source)
        for signal, mouth in zip(signals, map(Mouth.from_moments, signals.values()), strict=True):
            for name in table.keys() & {signal + ending for ending in endings}:
                centred = table[name][rows] - mouth.mean * (name != f"{signal}_peak_speed")
                table[name][rows] = centred / mouth.scale if mouth.scale > MIN_SCALE else np.nan


def _methods(settings: Settings, takes: Collection[Take], tokens: Columns) -> str:
    """What the run did, in sentences for a paper."""
    counts, labels = Counter(each.treatment for each in takes), defaultdict(list)
    rules = {(label, each) for take in takes for label, own in take.rules.items() for each in own}
    for label, gesture in sorted(rules):
        labels[f"the {gesture.extreme}imum of {gesture.signal}"].append(label)
    gestures = "; ".join(name if settings.every else f"{name} for {', '.join(own)}" for name, own in labels.items())
    speed = "the gesture's signal"
    if settings.speed == "tangential":
        speed = "the sensor in the midsagittal plane (or of a signal with no one sensor), as in MVIEW's findgest"
    corrected = int(sum(tokens.get("corrected", [])))
    sentences = {
        f"Trajectories were analysed with aaitk {__version__}.": True,
        **{f"Those of {counted(count, 'recording')} were {treatment}.": True for treatment, count in counts.items()},
        f"Constrictions were measured to {', '.join(sorted(set(tokens.get('palate', []))))}.": settings.palate,
        f"Labels were read as {' or '.join(sorted({each.alphabet for each in takes}))}.": not settings.given,
        f"Gestures were {gestures}.": gestures,
        f"Landmarks were set at {100 * settings.threshold:g}% of the peak speed of {speed}.": gestures,
        f"The landmarks of {counted(corrected, 'gesture')} were corrected by hand.": corrected,
        f"Periods ran between the peak speeds of movements out, without those over {PAUSE} medians.": settings.every,
        "A cluster's c-centre was the mean of its consonants' plateau midpoints.": settings.lags,
        "Signals were z-scored by talker.": settings.zscore,
        f"Pitch was found by autocorrelation, from {FLOOR_HZ} to {CEILING_HZ} Hz.": PITCH in tokens,
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)
