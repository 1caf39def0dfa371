"""Stage 8: an experiment's scores under both protocols, its RESULTS.md and its pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE, frame_count, frame_times
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.io.atomic import write_text
from aaitk.io.derived import file_sha256, stamped
from aaitk.io.interval import Interval
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.predictions import ScoredSet, scores_key, seen_in_training
from aaitk.report.page import write_page
from aaitk.report.plots import draw_learning_curves, draw_trajectories
from aaitk.report.scene import MAX_SECONDS, Scene
from aaitk.scoring.metrics import Z_90, Protocol, score_channels, summarise, utterance_accuracy
from aaitk.scoring.results import results_page
from aaitk.scoring.summary import Scores, SetScores, UtteranceScore, read_scores, write_scores
from aaitk.training.history import History

Row = tuple[UtteranceScore, list[float]]  # with each channel's RMSE, and then its PCC


def evaluate(experiment: Experiment) -> None:
    folder = experiment.folder
    model, history = TrainedModel.load(folder / MODEL_FILE), History.load(folder)
    paper, rows = _paper_protocol(experiment), list[Row]()
    sets = {name: ScoredSet(experiment, model, name) for name in experiment.scored_sets}
    scores = Scores(
        experiment=experiment.name,
        model_sha256=file_sha256(folder / MODEL_FILE),
        training_data=experiment.training_data_key,
        parameters=model.card.parameters,
        uses_transcripts=experiment.system.needs_transcripts,
        classifier_frame_accuracy=history.classifier.get("valid_frame_accuracy"),
        sets={name: _score_set(scored, paper, rows) for name, scored in sets.items()},
    )
    with stamped(folder / "scores.json", scores_key(experiment)):
        write_text(folder / "experiment.json", experiment.model_dump_json(indent=2, exclude={"resources"}))
        write_scores(folder / "utterance_scores.csv", model.card.channels, rows)
        links = [picture.relative_to(folder) for picture in draw_experiment(experiment, sets, history)]
        page = results_page(scores, model.card, int(history.best["epoch"]), len(history.epochs), links)
        write_text(folder / "RESULTS.md", page)
        write_text(folder / "scores.json", scores.model_dump_json(indent=2))


def _paper_protocol(experiment: Experiment) -> Protocol:
    sets = [Dataset(experiment, name) for name in experiment.sets_with_targets]
    everything = DataDir({"utt2spk": {key: speaker for each in sets for key, speaker in each.data.utt2spk.items()}})
    return Protocol.paper(everything.spk2utt, {key: own for each in sets for key, own in each.moments.items()})


def _score_set(scored: ScoredSet, paper: Protocol, rows: list[Row]) -> SetScores:
    """Also appends each utterance's scores to `rows`."""
    data, name, channels = scored.data, scored.name, scored.model.card.channels
    experiment, prompts, summaries = scored.experiment, data.prompts(), {}
    masked = covered = with_bars = 0  # counts of values
    for protocol in (scored.strict, paper):
        in_mean = protocol.channels_in_mean(channels)
        columns, by_utterance = [channels.index(channel) for channel in in_mean], {}
        for utterance in filter(protocol.mouths.__contains__, scored.locations):
            predicted, measured = scored.pair(utterance, protocol)
            if protocol is scored.strict:
                kept = scored.speech[utterance] if experiment.system.targets.trim_silence else slice(None)
                masked += int(np.isnan(measured[kept, columns]).sum())
                if (deviations := scored.deviations(utterance)) is not None:
                    errors = np.abs(predicted - measured)
                    covered += (errors <= Z_90 * deviations).sum()
                    with_bars += np.isfinite(errors + deviations).sum()  # a borrowed channel has none
            own = score_channels(predicted, measured)
            rmse, pcc = utterance_accuracy(own, columns)
            if np.isfinite(rmse):
                by_utterance[utterance] = own
                names = name, protocol.name, utterance, data.utt2spk[utterance], prompts.get(utterance, "")
                rows.append((UtteranceScore(*names, rmse, pcc), [*own.rmse, *own.pcc]))
        if not by_utterance:
            raise AaitkError(f"the set {name} has no EMA to score against; check it with `aaitk check`")
        summaries[protocol.name] = summarise(by_utterance, data.utt2spk, channels, in_mean)
    speakers, texts = seen_in_training(scored)
    return SetScores(
        speakers=speakers,
        texts=texts,
        trained_on=len(data.utt2spk.keys() & experiment.data(experiment.train_set).utt2spk.keys()),
        synthetic=any(data.corpus(speaker).synthetic for speaker in data.spk2utt),
        against=experiment.system.targets.source,
        silence_scored=not experiment.system.targets.trim_silence,
        masked_values=masked,
        coverage=covered / with_bars if with_bars else None,
        **summaries,
    )


def draw_experiment(experiment: Experiment, sets: dict[str, ScoredSet], history: History) -> list[Path]:
    """Learning curves, trajectories for each test set, and a page that animates an utterance of the first."""
    images, names = experiment.folder / "images", experiment.test_sets or [experiment.valid_set]
    pictures = [images / "learning_curves.png", *(images / f"trajectories_{name}.png" for name in names)]
    draw_learning_curves(pictures[0], history.epochs, experiment.name)
    for path, name in zip(pictures[1:], names, strict=True):
        _draw(path, {"predicted": sets[name]}, sets[name].model.channels)
    _write_page(images / "animation.html", sets[names[0]])
    return [*pictures, images / "animation.html"]


def draw_example(path: Path, experiments: dict[str, Experiment], set_name: str, channels: Sequence[str]) -> None:
    models = {label: TrainedModel.load(each.folder / MODEL_FILE) for label, each in experiments.items()}
    _draw(path, {label: ScoredSet(each, models[label], set_name) for label, each in experiments.items()}, channels)


def _typical_utterance(sets: Sequence[ScoredSet]) -> str:
    """The one on which the first system has its median error, so neither a good one nor a bad one."""
    rows = read_scores(sets[0].experiment.folder / "utterance_scores.csv")
    errors = {row.utterance: row.rmse for row in rows if (row.set, row.protocol) == (sets[0].name, "strict")}
    ranked = [each for each in sorted(errors, key=errors.__getitem__) if all(each in own.locations for own in sets)]
    return ranked[len(ranked) // 2]


def _draw(path: Path, sets: dict[str, ScoredSet], channels: Sequence[str]) -> None:
    utterance, predictions = _typical_utterance(list(sets.values())), {}
    for label, scored in sets.items():
        if lacking := [name for name in channels if name not in scored.model.card.channels]:
            raise AaitkError(f"{label} has no channel {lacking[0]}; it has {', '.join(scored.model.card.channels)}")
        columns = [scored.model.card.channels.index(name) for name in channels]
        predictions[label], measured = (values[:, columns] for values in scored.pair(utterance, scored.strict))
    targets, phones = scored.experiment.system.targets, _phones(list(sets.values()), utterance)
    truth = "measured" if targets.measured else f"from the {targets.source}"
    draw_trajectories(path, measured, predictions, channels, phones, _title(scored, utterance), truth)


def _write_page(path: Path, scored: ScoredSet) -> None:
    utterance = _typical_utterance([scored])
    audio = scored.data.audio(utterance)[: MAX_SECONDS * SAMPLE_RATE]
    shown = slice(frame_count(len(audio)))
    predicted, measured = (values[shown] for values in scored.pair(utterance, scored.strict))
    deviations = scored.deviations(utterance)
    is_measured = scored.experiment.system.targets.measured
    mouth = f"the mouth of {scored.data.utt2spk[utterance]}" if is_measured else "a typical mouth"
    scene = Scene(
        _title(scored, utterance),
        audio,
        frame_times(len(predicted)),
        scored.model.card.channels,
        predicted,
        measured if is_measured else None,
        None if deviations is None else deviations[shown],
        _phones([scored], utterance),
        note=f"Predicted by {scored.experiment.name}, in {mouth}. {scored.model.card.borrowing}".strip(),
    )
    write_page(scene, path)


def _title(scored: ScoredSet, utterance: str) -> str:
    return utterance + " (synthetic)" * scored.data.corpus(scored.data.utt2spk[utterance]).synthetic


def _phones(sets: Sequence[ScoredSet], utterance: str) -> list[Interval]:
    aligned = next((each.experiment for each in sets if each.experiment.system.needs_alignment), None)
    return (aligned.phones.get(utterance) if aligned else sets[-1].data.phones(utterance)) or []
