"""Choosing what an experiment's pictures show."""

from collections.abc import Sequence
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.inference.model import Model
from aaitk.io.derived import is_built
from aaitk.io.interval import Interval
from aaitk.io.score_table import read_scores
from aaitk.pipeline.evaluation import ScoredSet
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.labels import load_labels
from aaitk.report.plots import draw_learning_curves, draw_trajectories


def draw_experiment(experiment: Experiment, model: Model) -> list[Path]:
    images = experiment.folder / "images"
    pictures = [images / "learning_curves.png"]
    draw_learning_curves(pictures[0], model.card.history, experiment.name)
    for name in experiment.test_sets or [experiment.valid_set]:
        pictures.append(images / f"trajectories_{name}.png")
        draw_example(pictures[-1], {"predicted": experiment}, name, model.card.channels)
    return pictures


def draw_example(path: Path, experiments: dict[str, Experiment], set_name: str, channels: Sequence[str]) -> None:
    """The utterance on which the first experiment has its median error, so neither a good one nor a bad one."""
    sets = {
        label: ScoredSet(each, Model.load(each.folder / MODEL_FILE), set_name) for label, each in experiments.items()
    }
    rows = read_scores(next(iter(experiments.values())).folder / "utterance_scores.csv")
    errors = {row.utterance: row.rmse for row in rows if (row.set, row.protocol) == (set_name, "strict")}
    ranked = sorted(set(errors).intersection(*(each.locations for each in sets.values())), key=errors.__getitem__)
    utterance = ranked[len(ranked) // 2]
    predictions = {}
    for label, scored in sets.items():
        if lacking := [name for name in channels if name not in scored.model.card.channels]:
            raise AaitkError(f"{label} has no channel {lacking[0]}; it has {', '.join(scored.model.card.channels)}")
        columns = [scored.model.card.channels.index(name) for name in channels]
        predictions[label], measured = (values[:, columns] for values in scored.pair(utterance, scored.strict))
    data = scored.dumped.data
    title = f"{utterance}{' (synthetic)' if data.corpus(data.utt2spk[utterance]).synthetic else ''}"
    phones = _phones(list(experiments.values()), set_name, utterance)
    draw_trajectories(path, measured, predictions, channels, phones, title)


def _phones(experiments: Sequence[Experiment], set_name: str, utterance: str) -> list[Interval]:
    for experiment in experiments:
        if experiment.system.needs_alignment and is_built(experiment.labels_folder):
            return load_labels(experiment).get(utterance, [])
    return experiments[0].data(set_name).phones(utterance) or []
