"""Choosing what an experiment's pictures show."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from aaitk.dsp.clock import SAMPLE_RATE, frame_count, frame_times
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.io.interval import Interval
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.labels import load_labels
from aaitk.pipeline.predictions import ScoredSet
from aaitk.report.page import write_page
from aaitk.report.plots import draw_learning_curves, draw_trajectories
from aaitk.report.scene import MAX_SECONDS, Scene
from aaitk.scoring.summary import read_scores
from aaitk.training.history import History


def draw_experiment(experiment: Experiment, model: TrainedModel, history: History) -> list[Path]:
    """Learning curves, trajectories for each test set, and a page that animates an utterance of the first."""
    images, names = experiment.folder / "images", experiment.test_sets or [experiment.valid_set]
    pictures = [images / "learning_curves.png", *(images / f"trajectories_{name}.png" for name in names)]
    draw_learning_curves(pictures[0], history.epochs, experiment.name)
    for path, name in zip(pictures[1:], names, strict=True):
        _draw(path, {"predicted": ScoredSet(experiment, model, name)}, model.card.channels)
    _write_page(images / "animation.html", ScoredSet(experiment, model, names[0]))
    return [*pictures, images / "animation.html"]


def draw_example(path: Path, experiments: dict[str, Experiment], set_name: str, channels: Sequence[str]) -> None:
    sets = {
        label: ScoredSet(each, TrainedModel.load(each.folder / MODEL_FILE), set_name)
        for label, each in experiments.items()
    }
    _draw(path, sets, channels)


def _typical_utterance(sets: Sequence[ScoredSet]) -> str:
    """The one on which the first system has its median error, so neither a good one nor a bad one."""
    rows = read_scores(sets[0].dataset.experiment.folder / "utterance_scores.csv")
    errors = {row.utterance: row.rmse for row in rows if (row.set, row.protocol) == (sets[0].dataset.name, "strict")}
    ranked = [each for each in sorted(errors, key=errors.__getitem__) if all(each in own.locations for own in sets)]
    return ranked[len(ranked) // 2]


def _draw(path: Path, sets: dict[str, ScoredSet], channels: Sequence[str]) -> None:
    utterance, predictions = _typical_utterance(list(sets.values())), {}
    for label, scored in sets.items():
        if lacking := [name for name in channels if name not in scored.model.card.channels]:
            raise AaitkError(f"{label} has no channel {lacking[0]}; it has {', '.join(scored.model.card.channels)}")
        columns = [scored.model.card.channels.index(name) for name in channels]
        predictions[label], measured = (values[:, columns] for values in scored.pair(utterance, scored.strict))
    targets, phones = scored.dataset.experiment.system.targets, _phones(sets.values(), utterance)
    truth = "measured" if targets.measured else f"from the {targets.source}"
    draw_trajectories(path, measured, predictions, channels, phones, _title(scored, utterance), truth)


def _write_page(path: Path, scored: ScoredSet) -> None:
    utterance = _typical_utterance([scored])
    audio = scored.dataset.data.audio(utterance)[: MAX_SECONDS * SAMPLE_RATE]
    shown = slice(frame_count(len(audio)))
    predicted, measured = (values[shown] for values in scored.pair(utterance, scored.strict))
    deviations = scored.deviations(utterance)
    is_measured = scored.dataset.experiment.system.targets.measured
    mouth = f"the mouth of {scored.dataset.data.utt2spk[utterance]}" if is_measured else "a typical mouth"
    scene = Scene(
        _title(scored, utterance),
        audio,
        frame_times(len(predicted)),
        scored.model.card.channels,
        predicted,
        measured if is_measured else None,
        None if deviations is None else deviations[shown],
        _phones([scored], utterance),
        note=f"Predicted by {scored.dataset.experiment.name}, in {mouth}. {scored.model.card.borrowing}".strip(),
    )
    write_page(scene, path)


def _title(scored: ScoredSet, utterance: str) -> str:
    data = scored.dataset.data
    return utterance + " (synthetic)" * data.corpus(data.utt2spk[utterance]).synthetic


def _phones(sets: Iterable[ScoredSet], utterance: str) -> list[Interval]:
    for scored in sets:
        experiment = scored.dataset.experiment
        if experiment.system.needs_alignment:
            return load_labels(experiment).get(utterance, [])
    return scored.dataset.data.phones(utterance) or []
