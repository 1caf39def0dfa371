"""`aaitk score` and `aaitk.score`. See docs/scoring.md."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.data.matrices import MatrixLayout, channel_names
from aaitk.data.names import paired
from aaitk.data.recording import Recording
from aaitk.data.recording_set import FilePath, Given, NoRecordings, RecordingSet
from aaitk.data.validate import examples
from aaitk.data.visit import join_visits
from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import read_ema
from aaitk.ema.tract_variables import without_rebuilt
from aaitk.errors import AaitkError, counted, naming, option
from aaitk.inference.interface import Model
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import TrainedModel
from aaitk.inference.predictor import Outcome
from aaitk.io.origin import MEASURED
from aaitk.io.overwrite import spare
from aaitk.scoring.agreement import Agreement, Agreements, Timing, channels_in_mean
from aaitk.scoring.places import PlaceTokens
from aaitk.scoring.predicting import Predictions, ways_to_spoil
from aaitk.scoring.summary import Accuracy, Assessment, unmeasured_summary
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

RMSE_CHOICES = ("auto", "always", "never")
HIGHEST_CUTOFF = FRAME_RATE / 2 - 1  # Hz
NAMED = 5  # recordings in one message


@dataclass(frozen=True)
class Settings:
    """The options of `aaitk score`."""

    channels: str | Sequence[str] | None = None
    rate: float | None = None
    start: float | None = None
    forward: str | None = None
    ema: EmaReader | None = None
    utt2spk: FilePath | None = None
    lowpass: float = TargetSettings().cutoff_hz
    mean_of: str | Sequence[str] = ()
    rmse: str = "auto"
    labels: FilePath | None = None
    tier: str | None = None
    alphabet: str | None = None
    audio: FilePath | None = None
    channel: int | None = None
    speaker: str | None = None
    spoil: FilePath | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.lowpass and not 1 <= self.lowpass <= HIGHEST_CUTOFF:
            raise AaitkError(
                f"cannot low-pass at {self.lowpass:g} Hz; give 1 to {HIGHEST_CUTOFF:g}, or 0 for no filter"
            )
        if self.rmse not in RMSE_CHOICES:
            raise AaitkError(f"rmse cannot be {self.rmse!r}; choose among {', '.join(RMSE_CHOICES)}")
        if self.forward not in (None, "x", "-x"):
            raise AaitkError(f"forward cannot be {self.forward!r}; give x or -x")


def score(predicted: Given | Model, measured: Given | None = None, **settings: Any) -> Assessment:
    """Score predictions against EMA, as `aaitk score` does. docs/scoring.md explains the scores.

    Args:
        predicted: a file, folder or data directory of trajectories; a dict of Trajectories by name, or just one;
            or a model, by its name or loaded, which is then run on the audio of `measured`.
        measured: EMA in any of those forms. With none, or with audio alone, only ABX is scored.
        utt2spk: a file with a table of each recording's name and talker.
        rmse: when to give RMSE: `always`, `never`, or by default `auto`, when both sides are in the same mouth.
        mean_of: the channels to average over. By default x and y of the tongue, lips and jaw.
        lowpass: the cutoff in Hz of the filter that smooths the EMA, or 0 for no filter. By default 10.
        channels: for another program's matrices, a name for each column, or `"sparc"`.
        rate, start: their frames a second, and their first frame's time in seconds (by default 0.0125).
        forward: `"-x"` if the predictions' x points backward.
        ema: an EmaReader, for EMA files that do not say how to read them.
        labels: for ABX: a CTM file, TextGrids, or a data directory.
        tier, alphabet: of those labels, as for `measure`.
        audio, channel: for a model, where the audio is (by default in `measured`), and its channel.
        speaker: for a model, who spoke in all the recordings, if it was trained on them.
        spoil: for a model, a folder of speech to mix babble from. Noisy and other spoilt audio is then scored too.
        device: where a model that is given by name runs: `cpu`, `cuda` or `mps`.

    Returns:
        An Assessment, with `rmse`, `pcc` and more.

    Raises:
        AaitkError, if no recording can be scored. Otherwise those that cannot are in the result's `left_out`.
    """
    return Scorer(predicted, measured, Settings(**settings)).run()


class Scorer:
    def __init__(self, predicted: Given | Model, measured: Given | None, settings: Settings) -> None:
        self.settings, self.model = settings, _model_named(predicted, settings.device)
        self.names = _describe(predicted), _describe(measured)
        self.left_out: dict[str, str] = {}  # each with the cause
        chosen = settings.mean_of if isinstance(settings.mean_of, str) else ",".join(settings.mean_of)
        self.mean_of = channel_names(chosen, option("mean_of"))
        layout = MatrixLayout.of(settings.channels, settings.rate, settings.start)
        tracks = (
            None
            if measured is None
            else tracks_in(measured, matrices=layout, talkers=settings.utt2spk, ema=settings.ema)
        )
        talkers = None if tracks else settings.utt2spk
        if self.model:
            sources: RecordingSet | None = self._audio(self.model, settings.audio or measured, talkers)
        elif given := [name for name in ("audio", "speaker", "spoil") if getattr(settings, name)]:
            raise AaitkError(f"{option(given[0])} is for a model, which {self.names[0]} is not")
        elif measured is not None and not tracks:
            raise AaitkError(f"{self.names[1]} holds no EMA; name its files' folder, or a data directory with ema.scp")
        else:
            sources = tracks_in(predicted, matrices=layout, talkers=talkers)  # type: ignore[arg-type]
        if not sources:
            raise AaitkError(f"{self.names[0]} holds no trajectories; to score audio, name a model first")
        if guess := next((each for each in tracks or () if each.origin.kind == "predicted"), None):
            logger.warning("%s is scored against as EMA, but was %s; name the predictions first", guess, guess.origin)
        self.has_ema = bool(tracks)
        self.unmeasured: list[str] = []
        self.unpredicted: list[str] = []
        # Each recording that will be scored, with the source of its prediction.
        self.pairs = self._paired(sources, tracks) if tracks else {each: each for each in sources}
        self.tokens = self._tokens(tracks or sources)

    def _audio(self, model: TrainedModel, source: Given | None, talkers: FilePath | None) -> RecordingSet:
        if not source:
            raise AaitkError(f"{self.names[0]} is a model; also name a data directory, or a folder of audio and EMA")
        if model.card.system.needs_transcripts:
            raise AaitkError(f"{self.names[0]} must be told what was said; run `aaitk invert`, and score its folder")
        if self.settings.speaker:
            model.speaker_named(self.settings.speaker)
        try:
            return RecordingSet(source, "audio", talkers=talkers, channel=self.settings.channel)
        except NoRecordings as error:
            remedy = f"say where it is with {option('audio', 'DIR')}"
            raise AaitkError(f"{_describe(source)} holds no audio for the model; {remedy}") from error

    def _paired(self, sources: Sequence[Recording], tracks: Sequence[Recording]) -> dict[Recording, Recording]:
        found = paired(sources, tracks)
        for source in filter(found.ambiguous.__contains__, sources):
            self.left_out[str(source)] = (
                "its name fits more than one recording; put each talker's in a folder of its own"
            )
        matched = {*found.pairs, *found.ambiguous, *found.pairs.values()}
        self.unmeasured, self.unpredicted = ([str(x) for x in side if x not in matched] for side in (sources, tracks))
        if not found.pairs and not self.left_out:
            raise AaitkError(
                f"no name in {self.names[0]} (such as {sources[0].name}) is that of a recording in {self.names[1]} "
                f"(such as {tracks[0].name}); name each prediction as its EMA is named"
            )
        for source, track in found.pairs.items():
            source.talker = track.talker = track.talker or source.talker
        return {track: source for source, track in found.pairs.items()}

    def _tokens(self, recordings: RecordingSet) -> PlaceTokens | None:
        """With no EMA to score against, the labels may lie among the recordings."""
        settings = self.settings
        if settings.spoil and not self.has_ema:
            raise AaitkError(f"{option('spoil')} needs EMA, and {self.names[1]} holds none")
        if self.has_ema and not settings.labels:
            return None
        found = recordings.labels_in(Path(settings.labels)) if settings.labels else {}
        labels = {each: found.get(each, each.label_source) for each in self.pairs}
        if not any(labels.values()):
            if settings.labels:
                raise AaitkError(
                    f"{settings.labels} holds no labels of these; give a CTM file, or a folder of TextGrids"
                )
            raise AaitkError(f"there is nothing to score against; name the EMA too, or for ABX give {option('labels')}")
        spare(each.file for each in labels.values() if each)
        return PlaceTokens(labels, settings.tier, settings.alphabet)

    def run(self) -> Assessment:
        sources, settings = list(self.pairs.values()), self.settings
        if self.model and (seen := {settings.speaker or each.talker for each in sources} & {*self.model.speakers}):
            logger.info("The model knows %s from training; score only what it has not learnt from", examples(seen))
        other_speech = RecordingSet(settings.spoil, "audio") if settings.spoil else []
        outcomes = Predictions(self.model, sources, settings.speaker) if self.model else map(_read, sources)
        figures = self._against_ema(outcomes) if self.has_ema else self._alone(outcomes)
        if self.tokens:
            figures |= zip(("abx", "measured_abx"), self.tokens.scores(figures["channels_in_mean"]), strict=False)
            figures["not_in_abx"] = self.tokens.unlabelled
        if self.model and other_speech:
            figures["spoilt"] = {}
            for condition, spoil in ways_to_spoil(other_speech).items():
                spoilt = Predictions(self.model, sources, settings.speaker, spoil)
                summary, _ = self._agreements(spoilt).summary(figures["why_no_rmse"] is None)
                figures["spoilt"][condition] = Accuracy(rmse=summary.rmse, pcc=summary.pcc)
        result = Assessment(
            **figures,
            predicted=self.names[0],
            measured=self.names[1],
            **(self.model.card.model_dump(include={"parameters", "seed", "training"}) if self.model else {}),
            synthetic=any(
                each.data and each.talker in each.data.spk2utt and each.data.corpus(each.talker).synthetic
                for each in self.pairs
            ),
            lowpass_hz=settings.lowpass,
            left_out=self.left_out,
            not_measured=self.unmeasured,
            not_predicted=self.unpredicted,
        )
        _name_the_unscored(result, "audio" if self.model else "prediction")
        return result

    def _against_ema(self, outcomes: Iterable[Outcome]) -> dict[str, Any]:
        timing = Timing()
        found = self._agreements(outcomes, self.tokens, timing)
        unscored, strange = found.maybe_misnamed()
        if unscored and strange and not (self.mean_of or self.model):
            raise AaitkError(
                f"{self.names[0]} has {', '.join(strange)}, but not the EMA's {', '.join(unscored)}; "
                f"name the same channels alike, or choose those to score with {option('mean_of')}"
            )
        if clock := timing.better_clock():
            remedy = "check that audio and EMA start together" if self.model else "check their rate and start"
            logger.warning("The predictions are scored as they are, but fit the EMA far better %s; %s", clock, remedy)
        if found.is_reversed("y"):
            logger.warning("Every y channel of %s goes against the EMA; y must point up on both sides", self.names[0])
        if not (self.model or self.settings.forward) and found.is_reversed("x"):
            raise AaitkError(
                f"every x channel of {self.names[0]} goes against the EMA, so its x seems to point backward; "
                f"give {option('forward', '-x')} to turn it, or {option('forward', 'x')} to score it as it is"
            )
        why = {"always": None, "never": "it was not asked for"}.get(self.settings.rmse, found.why_no_rmse())
        summary, rows = found.summary(why is None)
        return dict(summary) | {"why_no_rmse": why, "by_recording": rows}

    def _agreements(
        self, outcomes: Iterable[Outcome], tokens: PlaceTokens | None = None, timing: Timing | None = None
    ) -> Agreements:
        targets, found = TargetSettings(cutoff_hz=self.settings.lowpass or HIGHEST_CUTOFF), {}
        for recording, predicted in self._usable(outcomes):
            try:
                measured = without_rebuilt(recording.trajectories())
                found[recording] = Agreement.of(predicted, measured, targets)
            except (AaitkError, OSError) as error:
                self._leave_out(recording, error)
                continue
            if timing:
                timing.add(predicted, measured)
            if tokens:
                shared = [name for name in found[recording].channels if name in measured.channels]
                tokens.add(recording, [predicted, measured], shared)
        self._require(found)
        agreements = Agreements(found, self.mean_of)
        for recording, cause in agreements.lacking.items():
            self._leave_out(recording, AaitkError(cause))
        self._require(found.keys() - agreements.lacking.keys())
        return agreements

    def _alone(self, outcomes: Iterable[Outcome]) -> dict[str, Any]:
        assert self.tokens
        channels = []
        for recording, track in self._usable(outcomes):
            if known := [name for name in track.channels if np.isfinite(track[name]).any()]:
                self.tokens.add(recording, [track], known)
                channels.append(known)
            else:
                self._leave_out(recording, AaitkError("it has no values; leave it out"))
        self._require(channels)
        in_mean = channels_in_mean(channels, self.mean_of)
        return dict(unmeasured_summary(len(channels), in_mean)) | {"why_no_rmse": "there is no EMA"}

    def _usable(self, outcomes: Iterable[Outcome]) -> Iterator[tuple[Recording, Trajectories]]:
        for recording, outcome in zip(self.pairs, outcomes, strict=True):
            if isinstance(outcome, AaitkError):
                self._leave_out(recording, outcome)
            elif self.settings.forward == "-x":
                signs = [-1 if name.endswith("_x") or name == "LP" else 1 for name in outcome.channels]
                yield recording, replace(outcome, values=outcome.values * signs)
            else:
                yield recording, outcome

    def _leave_out(self, recording: Recording, error: Exception) -> None:
        self.left_out[str(self.pairs[recording])] = str(error)

    def _require(self, scored: Iterable[object]) -> None:
        if not scored:
            name, cause = next(iter(self.left_out.items()))
            count = len(self.left_out)
            raise AaitkError(f"none of {count} recordings can be scored. " * (count > 1) + _line(name, cause))


def _line(name: str, cause: str) -> str:
    return str(naming(name, AaitkError(cause)))


def _read(recording: Recording) -> Outcome:
    try:
        return recording.trajectories(checked=False)
    except (AaitkError, OSError) as error:
        return AaitkError(str(error))


def _describe(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).encode(errors="replace").decode()
    return "" if source is None else f"the given {type(source).__name__}"


def _model_named(source: Given | Model, device: str) -> TrainedModel | None:
    """None for trajectories. A folder is always those, since `invert general --out general` makes one."""
    if not isinstance(source, str | os.PathLike):
        return TrainedModel.of(source) if isinstance(source, Model) else None
    name, path = os.fspath(source), Path(source)
    if path.is_dir():
        if name.lower() in READY:
            logger.warning("Scoring the folder ./%s; rename it if you mean the ready model of that name", name)
        if (path / "experiment.json").is_file():
            raise AaitkError(f"{path} is an experiment; give its model.safetensors, or one set's folder in it")
        return None
    if path.is_file():
        with path.open("rb") as file:
            is_model = path.suffix.lower() in (".safetensors", ".onnx") or file.read(10)[7:] == b'\0{"'
    else:
        is_model = name.lower() in READY or bool(re.match("hf:", name, re.IGNORECASE))
    if not is_model:
        return None
    spare([file_name := find_model(source)])
    model = TrainedModel.load(file_name, device)
    model.card.warn_of_limits()
    return model


def _name_the_unscored(result: Assessment, source: str) -> None:
    for name, cause in result.left_out.items():
        logger.error("Left out %s", _line(name, cause))
    without_abx: dict[str, list[str]] = {}
    for name, cause in result.not_in_abx.items():
        without_abx.setdefault(f"ABX leaves out, since {cause},", []).append(name)
    unmatched = {"There is no EMA for": result.not_measured, f"There is no {source} for": result.not_predicted}
    for heading, names in (unmatched | without_abx).items():
        more = f" and {len(names) - NAMED} more, which the scores list" * (len(names) > NAMED)
        if names:
            logger.warning("%s %s: %s%s", heading, counted(len(names), "recording"), ", ".join(names[:NAMED]), more)


def tracks_in(source: Given, **options: Any) -> RecordingSet | None:
    """None, in a folder or a data directory of audio alone. `options` are those of a RecordingSet."""
    try:
        recordings = RecordingSet(source, "trajectories", **options)
    except NoRecordings:
        return None
    by_corpus = Counter[str]()
    for each in recordings:
        each.fault = ""  # one whose talker is unknown can still be scored
        file = each.trajectory_file
        for corpus, pattern in _file_names() if file else ():
            if file and (match := pattern.fullmatch(file.name)):
                each.talker, each.name = each.talker or match[1], f"{match[1]}-{file.stem}"
                if hasattr(corpus, "LAYOUT") and each.origin.kind == "unknown" and not recordings.reader:
                    each.read = partial(_read_as, file, corpus)
                by_corpus[corpus.CORPUS.name] += 1
    for name, count in by_corpus.items():
        logger.info("Taking %s for the corpus %s, by name", counted(count, "file"), name)
    join_visits(recordings, recordings.reader)
    return recordings


def _read_as(file: Path, corpus: ModuleType) -> Trajectories:
    return replace(read_ema(file, corpus.LAYOUT), origin=MEASURED)


@cache
def _file_names() -> list[tuple[ModuleType, re.Pattern[str]]]:
    """Of the corpora whose files' own names begin with the speaker."""
    names = []
    for corpus in map(corpus_module, corpus_names()):
        folders, _, name = getattr(corpus, "RECORDINGS", "").rpartition("/")
        if "(" in name and not set(folders) & set("(["):
            names.append((corpus, re.compile(name)))
    return names
