"""Stored work is keyed by `VERSIONS`, so a stage must give what it gave until its version is raised."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
from recipe_runs import InProcess

import aaitk
from aaitk.inference.model import TrainedModel
from aaitk.io.ark import load_matrix
from aaitk.io.source_code import VERSIONS
from aaitk.io.table import read_table
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.training.history import History

TESTS = Path(__file__).parents[1]
RENEW = "AAITK_RENEW=1 pytest test/pipeline/test_stage_versions.py"
TOLERANCE = 0.002  # of the mean size of a list's numbers; another processor's rounding gives under a tenth of it
SYSTEMS = {
    "plain": """
        features: {vtln: true}
        augment: [{speed: 0.9, noise: true, room: true}, {microphone: true, background: true, telephone: true}]
        network: {width: 16, layers: 2, stride: 2, input_dropout: 0.1, speaker_input: true, offset_reach: 50}
        second_network: {type: blstm, cells: 8}
        ensemble: 2
        loss: {error_bars: true}
        train: {max_epochs: 2, batch_size: 8, learning_rate: 0.01, optimiser: adamw, schedule: one_cycle}""",
    "rules": """
        targets: {source: rules}
        align: {lexicon: english, prefer_corpus_labels: false, passes: 3}
        network: {type: dense, width: 16, layers: 1}
        loss: {type: mdn}
        train: {max_epochs: 1}""",
    "gvp": """
        network: {type: lstm, width: 16, layers: 1, cells: 8, projection: 4, bottleneck: 4}
        gvp: {passes: 1}
        train: {max_epochs: 1}""",
}


def sketch(matrices):
    """Each column's mean and deviation in five stretches of the rows: these show a shift in time, but no rounding."""
    parts = np.array_split(np.nan_to_num(np.concatenate(list(matrices)))[:, :14], 5)
    return [figure for part in parts for figure in (*part.mean(axis=0), *part.std(axis=0))]


def outputs(plain, rules, gvp):
    """For each stage, lists of numbers by name."""
    data, first = plain.data("all"), plain.data("train").utterances[0]
    copies = [Dataset(plain, "train", each) for each in (None, *plain.system.augment)]
    card, scores = aaitk.load(plain.folder / MODEL_FILE).card, json.loads((plain.folder / "scores.json").read_text())
    rows = 0.1 * np.random.default_rng(0).standard_normal((100, 160), np.float32)
    encoder = TrainedModel.load(TESTS / "format_1" / "encoder.safetensors").trained_network().encoder
    figures = "rmse", "pcc", "range_ratio", "peak_velocity_ratio"

    def predicted(experiment):
        return sketch(map(load_matrix, read_table(experiment.folder / "test" / "predicted.scp").values()))

    def losses(experiment):
        epochs = (History.load(experiment.network_folder(each)).epochs for each in experiment.system.member_systems())
        return [epoch[name] for own in epochs for epoch in own for name in ("train_loss", "valid_loss")]

    return {
        "data": {
            "ema": sketch(data.ema(each).values for each in data.utterances),
            "audio": sketch(data.audio(each)[:, None] for each in data.utterances),
            "sets": [data.utterances.index(each) for name in plain.sets for each in plain.data(name).utterances],
            "masks": [len(data.masked(each)) for each in data.utterances],
        },
        "features": {f"copy {number}": sketch([each.features(first)]) for number, each in enumerate(copies)}
        | {"speech": [edge for span in Dataset(plain, "test").speech.values() for edge in (span.start, span.stop)]},
        "encoder": {"whisper": sketch([encoder.encode(rows)])},
        "targets": {f"copy {number}": sketch([each.targets(first, 50)]) for number, each in enumerate(copies)},
        "rules": {"targets": sketch([Dataset(rules, "train").targets(first, 100)])},
        "labels": {"ends": [phone.end for each in data.utterances[::5] for phone in rules.phones[each]]},
        "training": {"ensemble": losses(plain), "lstm": losses(gvp)},
        "gvp": {"predicted": predicted(gvp)},
        "prediction": {
            "predicted": predicted(plain),
            "error bars": [scale for kind in ("seen", "unseen") for scale in card.deviation_scales[kind]],
            "factors": [factor for pair in card.movement_factors["seen"].values() for factor in pair],
        },
        "scores": {each: [scores["sets"]["test"][each][name] for name in figures] for each in ("strict", "paper")},
    }


def agree(found, stored):
    return found.keys() == stored.keys() and all(
        len(found[name]) == len(own) and np.abs(np.subtract(found[name], own)).sum() <= TOLERANCE * np.abs(own).sum()
        for name, own in stored.items()
    )


def test_a_stage_gives_the_same_results_until_its_version_is_raised(tmp_path_factory, tmp_path, capsys, demo_corpus):
    for pattern in ("small/small_00[1-8].*", "large/large_00[1-8].*", "phones.ctm", "lexicon.txt", "text"):
        for path in demo_corpus.glob(pattern):
            shutil.copy(path, tmp_path)
    work = InProcess(tmp_path_factory, capsys, tmp_path)
    for name, settings in SYSTEMS.items():
        (work.work_dir / f"{name}.yaml").write_text(settings)
        for stage in (6 if name == "gvp" else 5, 8):
            work.stage(stage, f"--conf={work.work_dir / name}.yaml", "--nj=1")
    found, stale = outputs(*(Experiment.load(work.exp / name) for name in SYSTEMS)), []
    for stage, version in VERSIONS.items():
        path = TESTS / "stage_outputs" / f"{stage}.json"
        stored = json.loads(path.read_text()) if path.exists() else {"version": 0}
        if stored["version"] != version and "AAITK_RENEW" in os.environ:
            rounded = {name: [float(f"{each:.5g}") for each in own] for name, own in found[stage].items()}
            path.write_text(json.dumps({"version": version, "outputs": rounded}) + "\n")
        elif stored["version"] != version or not agree(found[stage], stored["outputs"]):
            stale.append(stage)
    assert not stale, (
        f"These stages give other results than are stored: {', '.join(stale)}. If that is meant, users' stored work "
        f"must be made again. Add 1 to each in VERSIONS, in aaitk/io/source_code.py, and then run: {RENEW}"
    )
