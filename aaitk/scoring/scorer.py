"""`aaitk score` and `aaitk.score`. See docs/scoring.md."""

import os
import re
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from aaitk.config.ema_layout import EmaLayout
from aaitk.config.system import TargetSettings
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.data.matrices import MatrixLayout, channel_names
from aaitk.data.names import paired
from aaitk.data.recording import Labels, Recording
from aaitk.data.recording_set import FilePath, Given, NoRecordings, RecordingSet
from aaitk.data.visit import join_visits
from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import read_ema
from aaitk.ema.signals import without_rebuilt
from aaitk.errors import AaitkError, counted, examples, logger, naming, option
from aaitk.inference.interface import Model
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.origin import MEASURED
from aaitk.io.overwrite import spare
from aaitk.scoring.abx import PlaceTokens
from aaitk.scoring.agreement import Agreement, Agreements, better_clock, channels_in_mean, known_channels
from aaitk.scoring.predicting import Predictions, Spoil, warn_of_learnt, ways_to_spoil
from aaitk.scoring.summary import Accuracy, Assessment, printable
from aaitk.trajectories import Trajectories

RMSE_CHOICES = ("auto", "always", "never")
WHY_NO_RMSE = {"always": None, "never": "it was not asked for"}
HIGHEST_CUTOFF = FRAME_RATE / 2 - 1  # Hz
CLOCK_RECORDINGS = 10  # a wrong clock shows in the first few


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
            raise AaitkError(f"cannot low-pass at {self.lowpass:g} Hz; give 1 to {HIGHEST_CUTOFF:g}, or 0 for none")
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
        self.predicted, self.measured = _describe(predicted), _describe(measured)
        self.mean_of = channel_names(" ".join(np.ravel(settings.mean_of)), option("mean_of"))
        self.left_out: dict[str, str] = {}  # each with the cause
        self.first_few: list[tuple[Trajectories, Trajectories]] = []  # predictions and their EMA
        read = partial(_tracks_in, matrices=MatrixLayout.of(settings.channels, settings.rate, settings.start))
        self.ema = None if measured is None else read(measured, talkers=settings.utt2spk, ema=settings.ema)
        talkers = None if self.ema else settings.utt2spk
        if self.model:
            self.sources = self._audio(self.model, settings.audio or measured, talkers)
        elif given := [name for name in ("audio", "speaker", "spoil") if getattr(settings, name)]:
            raise AaitkError(f"{option(given[0])} is for a model, which {self.predicted} is not")
        elif measured is not None and not self.ema:
            raise AaitkError(f"{self.measured} holds no EMA; name its files' folder, or a data directory with ema.scp")
        elif sources := read(cast(Given, predicted), talkers=talkers):
            self.sources = sources
        else:
            raise AaitkError(f"{self.predicted} holds no trajectories; to score audio, name a model first")
        if settings.spoil and not self.ema:
            raise AaitkError(f"{option('spoil')} needs EMA, and {self.measured} holds none")
        # Each recording that will be scored, with the source of its prediction.
        self.pairs = self._paired(self.ema) if self.ema else {each: each for each in self.sources}

    def _audio(self, model: TrainedModel, source: Given | None, talkers: FilePath | None) -> RecordingSet:
        if not source:
            raise AaitkError(f"{self.predicted} is a model; also name a data directory, or a folder of audio and EMA")
        if model.card.system.needs_transcripts:
            raise AaitkError(f"{self.predicted} must be told what was said; run `aaitk invert`, and score its folder")
        model.voice(self.settings.speaker)  # a wrong name is told once
        try:
            return RecordingSet(source, "audio", talkers=talkers, channel=self.settings.channel)
        except NoRecordings as error:
            raise AaitkError(f"{_describe(source)} holds no audio; give {option('audio', 'DIR')}") from error

    def _paired(self, ema: RecordingSet) -> dict[Recording, Recording]:
        if guess := next((each for each in ema if each.origin.kind == "predicted"), None):
            logger.warning("%s is scored against as EMA, but was %s; name the predictions first", guess, guess.origin)
        found = paired(self.sources, ema)
        for each in filter(found.ambiguous.__contains__, self.sources):
            self.left_out[printable(each)] = "its name fits more than one recording; give each talker a folder"
        if not found.pairs and not self.left_out:
            raise AaitkError(
                f"no name in {self.predicted} (such as {self.sources[0].name}) is that of a recording in "
                f"{self.measured} (such as {ema[0].name}); name each prediction as its EMA is named"
            )
        for source, track in found.pairs.items():
            source.talker = track.talker = track.talker or source.talker
        return {track: source for source, track in found.pairs.items()}

    def run(self) -> Assessment:
        settings, tokens = self.settings, None
        if settings.labels or not self.ema:  # then the labels may lie among the recordings
            tokens = PlaceTokens(self._labels(), settings.tier, settings.alphabet)
        spoils = ways_to_spoil(RecordingSet(settings.spoil, "audio")) if settings.spoil else {}
        figures = self._against_ema(tokens) if self.ema or not tokens else self._alone(tokens)
        if tokens:
            figures |= zip(("abx", "measured_abx"), tokens.scores(figures["channels_in_mean"]), strict=False)
            figures["not_in_abx"] = tokens.unlabelled
        if self.model:
            warn_of_learnt(self.model, self.pairs.values() if self.ema else ())
            figures |= self.model.card.model_dump(include={"parameters", "seed", "training"})
        why, used = figures["why_no_rmse"], {*self.pairs, *self.pairs.values()}
        corpora = (each.data.corpus(each.talker) for each in used if each.data and each.talker in each.data.spk2utt)
        result = Assessment(
            **figures,
            predicted=self.predicted,
            measured=self.measured,
            synthetic=any(each.synthetic for each in corpora),
            lowpass_hz=settings.lowpass,
            spoilt={name: Accuracy(**self._agreements(spoil).figures(why)) for name, spoil in spoils.items()},
            left_out=self.left_out,
            not_measured=[printable(x) for x in self.sources if x not in used and printable(x) not in self.left_out],
            not_predicted=[printable(each) for each in self.ema or () if each not in used],
        )
        _name_the_unscored(result, "audio" if self.model else "prediction")
        return result

    def _labels(self) -> dict[Recording, Labels | None]:
        given = self.settings.labels
        found = (self.ema or self.sources).labels_in(Path(given)) if given else {}
        labels = {each: found.get(each, each.label_source) for each in self.pairs}
        if given and not any(labels.values()):
            raise AaitkError(f"{given} holds no labels of these; give a CTM file, or a folder of TextGrids")
        if not any(labels.values()):
            raise AaitkError(f"there is nothing to score against; name the EMA too, or for ABX give {option('labels')}")
        spare(each.file for each in labels.values() if each)
        return labels

    def _against_ema(self, tokens: PlaceTokens | None) -> dict[str, Any]:
        found = self._agreements(None, tokens)
        unscored, strange = found.maybe_misnamed()
        if unscored and strange and not (self.mean_of or self.model):
            raise AaitkError(
                f"{self.predicted} has {', '.join(strange)}, but not the EMA's {', '.join(unscored)}; "
                f"name the same channels alike, or choose those to score with {option('mean_of')}"
            )
        if clock := better_clock(self.first_few):
            remedy = "check that audio and EMA start together" if self.model else "check their rate and start"
            logger.warning("The predictions are scored as they are, but fit the EMA far better %s; %s", clock, remedy)
        if found.is_reversed("y", "x"):
            logger.warning("Every y channel of %s goes against the EMA; y must point up on both sides", self.predicted)
        if not (self.model or self.settings.forward) and found.is_reversed("x", "y"):
            raise AaitkError(
                f"every x channel of {self.predicted} goes against the EMA, so its x seems to point backward; "
                f"give {option('forward', '-x')} to turn it, or {option('forward', 'x')} to score it as it is"
            )
        return found.figures(WHY_NO_RMSE.get(self.settings.rmse, found.why_no_rmse()))

    def _agreements(self, spoil: Spoil | None, tokens: PlaceTokens | None = None) -> Agreements:
        targets, found = TargetSettings(cutoff_hz=self.settings.lowpass or HIGHEST_CUTOFF), {}
        for each, predicted in self._predictions(spoil):
            with self._leaving_out(each):
                measured = without_rebuilt(each.trajectories())
                found[each] = Agreement(predicted, measured, targets)
                if len(self.first_few) < CLOCK_RECORDINGS:
                    self.first_few.append((predicted, measured))
                if tokens:
                    tokens.add(each, [predicted, measured], found[each].scores.keys() & measured.channels)
        self._require(found)
        agreements = Agreements(found, self.mean_of)
        self.left_out |= {printable(self.pairs[each]): cause for each, cause in agreements.lacking.items()}
        self._require(agreements.kept)
        return agreements

    def _alone(self, tokens: PlaceTokens) -> dict[str, Any]:
        channels = []
        for each, track in self._predictions():
            channels.append(known_channels(track))
            tokens.add(each, [track], channels[-1])
        self._require(channels)
        in_mean = channels_in_mean(channels, self.mean_of)
        return {"utterances": len(channels), "channels_in_mean": in_mean, "why_no_rmse": "there is no EMA"}

    def _predictions(self, spoil: Spoil | None = None) -> Iterator[tuple[Recording, Trajectories]]:
        sources = list(self.pairs.values())
        inverted = iter(Predictions(self.model, sources, self.settings.speaker, spoil)) if self.model else None
        for each, source in self.pairs.items():
            with self._leaving_out(each):
                track = next(inverted) if inverted else source.trajectories(checked=False)
                if isinstance(track, AaitkError):
                    raise track
                if not known_channels(track):
                    raise AaitkError("it has no values; leave it out")
                if self.settings.forward == "-x":
                    signs = [-1 if name.endswith("_x") or name == "LP" else 1 for name in track.channels]
                    track = replace(track, values=track.values * signs)
                yield each, track

    @contextmanager
    def _leaving_out(self, recording: Recording) -> Iterator[None]:
        try:
            yield
        except (AaitkError, OSError) as error:
            self.left_out[printable(self.pairs[recording])] = printable(error)

    def _require(self, scored: Sized) -> None:
        for name, cause in () if scored else self.left_out.items():
            several = f"none of {len(self.left_out)} recordings can be scored. " * (len(self.left_out) > 1)
            raise AaitkError(f"{several}{naming(name, AaitkError(cause))}")


def _describe(source: object) -> str:
    is_name = isinstance(source, str | os.PathLike | None)
    return printable(source or "") if is_name else f"the given {type(source).__name__}"


def _model_named(source: Given | Model, device: str) -> TrainedModel | None:
    """None for trajectories. A folder is always those, since `invert general --out general` makes one."""
    if not isinstance(source, str | os.PathLike):
        return TrainedModel.of(source) if isinstance(source, Model) else None
    name, path = os.fspath(source).lower(), Path(source)
    if (path / "experiment.json").is_file():
        raise AaitkError(f"{path} is an experiment; give its model.safetensors, or one set's folder in it")
    if path.is_dir() and name in READY:
        logger.warning("Scoring the folder ./%s; rename it if you mean the ready model of that name", path)
    is_model = not path.exists() and (name in READY or name.startswith("hf:"))
    if path.is_file():
        with path.open("rb") as file:
            is_model = name.endswith((".safetensors", ".onnx")) or file.read(10)[7:] == b'\0{"'
    if not is_model:
        return None
    spare([file_name := find_model(source)])
    model = TrainedModel.load(file_name, device)
    model.card.warn_of_limits()
    return model


def _name_the_unscored(result: Assessment, source: str) -> None:
    for name, cause in result.left_out.items():
        logger.error("Left out %s", naming(name, AaitkError(cause)))
    unscored = {"There is no EMA for": result.not_measured, f"There is no {source} for": result.not_predicted}
    for name, cause in result.not_in_abx.items():
        unscored.setdefault(f"ABX leaves out, since {cause},", []).append(name)
    for heading, names in unscored.items():
        if names:
            logger.warning("%s %s: %s", heading, counted(len(names), "recording"), examples(names))


def _tracks_in(source: Given, **options: Any) -> RecordingSet | None:
    """None, where there is audio alone. A known corpus's files tell by their names who spoke and how to read them."""
    try:
        recordings = RecordingSet(source, "trajectories", **options)
    except NoRecordings:
        return None
    for each in recordings:
        each.fault = ""  # one whose talker is unknown can still be scored
    files = {each: each.trajectory_file for each in recordings if each.trajectory_file}
    for corpus in map(corpus_module, corpus_names() if files else ()):
        folders, _, pattern = getattr(corpus, "RECORDINGS", "").rpartition("/")
        if "(" not in pattern or set(folders) & set("(["):  # its files' names do not begin with the speaker
            continue
        if matches := {each: match for each, file in files.items() if (match := re.fullmatch(pattern, file.name))}:
            logger.info("Taking %s for the corpus %s, by name", counted(len(matches), "file"), corpus.CORPUS.name)
        for each, match in matches.items():
            each.talker, each.name = each.talker or match[1], f"{match[1]}-{files[each].stem}"
            if hasattr(corpus, "LAYOUT") and each.origin.kind == "unknown" and not recordings.reader:
                each.read = partial(_read, files[each], corpus.LAYOUT)
    join_visits(recordings, recordings.reader)
    return recordings


def _read(file: Path, layout: EmaLayout) -> Trajectories:
    return replace(read_ema(file, layout), origin=MEASURED)
