"""What is held out changes nothing that is learnt, and scores say what they rest on."""

import json
import re
import shutil

import numpy as np
import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.inference.model import TrainedModel
from aaitk.io.table import write_table
from aaitk.io.trajectory_files import read_csv, write_csv
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.plan import Request


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def prepare(work, corpus=DEMO / "corpus", split="text"):
    assert main(["prepare", "demo", str(corpus), str(work.work_dir / "data"), "--split", split]) == 0


def scores(work, name, *options):
    work.stage(5, "--tag", name, *options)
    work.stage(8, "--tag", name, *options)
    return json.loads((work.exp / f"tiny_{name}" / "scores.json").read_text())["sets"]["test"]


def shift_tongue_tip(corpus, utterances, millimetres):
    for utterance in utterances:
        path = corpus / f"{utterance.replace('-', '/')}.csv"
        times, values, channels = read_csv(path)
        values[:, channels.index("TT_x")] += millimetres
        write_csv(path, times, values, channels)


def test_a_coil_lost_in_the_test_set_is_not_scored_and_leaves_the_model_alone(work, tmp_path):
    before = scores(work, "a")
    corpus = shutil.copytree(DEMO / "corpus", tmp_path / "corpus")
    shift_tongue_tip(corpus, DataDir.load(work.work_dir / "data" / "test").utterances, 30)
    prepare(work, corpus)
    assert DataDir.load(work.work_dir / "data" / "test").tables["utt2masked"]
    after = scores(work, "b")
    assert "TT_x" in before["strict"]["by_channel"].keys() - after["strict"]["by_channel"].keys()
    assert after["masked_values"] > before["masked_values"]
    assert len({path.read_bytes() for path in work.exp.glob("tiny_?/model.safetensors")}) == 1


def test_masks_apply_in_every_set(work):
    prepare(work, split="loso")
    (fold, *_) = Request(DEMO, work.work_dir, str(TINY), leave_one_out=True).experiments()
    for name in fold.sets_with_targets:
        folder = work.work_dir / "data" / name
        write_table(folder / "utt2masked", {DataDir.load(folder).utterances[0]: "TT 0.2 0.6"})
    work.stage(2, "--split", "loso")
    gaps = {}
    for name in fold.sets_with_targets:
        dataset = Dataset(fold, name)
        missing = np.isnan(dataset.targets(dataset.data.utterances[0], 80))
        gaps[name.removeprefix("loso_large_")] = {fold.channels[column] for column in np.flatnonzero(missing[40])}
    assert gaps == {name: {"TT_x", "TT_y", "TTCL"} for name in ("train", "valid", "test", "test_enrol")}


def test_a_coil_lost_in_validation_spoils_neither_its_score_nor_the_model(work, tmp_path):
    valid = DataDir.load(work.work_dir / "data" / "valid").utterances
    models = []
    for name, millimetres in (("near", 40), ("far", 80)):
        corpus = shutil.copytree(DEMO / "corpus", tmp_path / name)
        shift_tongue_tip(corpus, valid[::2], millimetres)
        prepare(work, corpus)
        scores(work, name, "--set", "loss.error_bars=true")
        models.append(TrainedModel.load(work.exp / f"tiny_{name}" / "model.safetensors"))
    near, far = (model.card for model in models)
    assert near.deviation_scales == far.deviation_scales != {}
    assert far.scores["valid"].rmse == near.scores["valid"].rmse
    (history,) = {path.read_text() for path in work.exp.glob("trained/*/network/history.json")}
    assert "valid_loss" in history


def test_speakers_with_other_origins_and_sensors_average_to_a_mouth(work, tmp_path):
    corpus = shutil.copytree(DEMO / "corpus", tmp_path / "corpus")
    for path in corpus.glob("medium/*.csv"):
        times, values, channels = read_csv(path)
        kept = [column for column, name in enumerate(channels) if not name.startswith("LI")]
        write_csv(path, times, values[:, kept] + 100, [channels[column] for column in kept])
    prepare(work, corpus)
    work.stage(5, "--tag", "frames")
    model = TrainedModel.load(work.exp / "tiny_frames" / "model.safetensors")
    for mouth in ("average", "medium"):
        mean = dict(zip(model.card.channels, model.mouth(mouth).mean, strict=True))
        assert mean["TT_x"] < mean["LI_x"] < mean["LL_x"] and abs(mean["LI_y"] - mean["LL_y"]) < 8


def test_a_recipe_does_not_train_on_centimetres(work, tmp_path):
    corpus = shutil.copytree(DEMO / "corpus", tmp_path / "corpus")
    for path in corpus.glob("*/*.csv"):
        times, values, channels = read_csv(path)
        write_csv(path, times, values / 10, channels)
    prepare(work, corpus)
    assert "no usable EMA; correct what `aaitk check" in work.failure(5)


def test_a_long_gap_is_counted_and_trimmed_silence_is_not(work, tmp_path):
    whole = scores(work, "whole")
    trimmed = scores(work, "trimmed", "--set", "targets.trim_silence=true")
    assert whole["silence_scored"] and not trimmed["silence_scored"]
    assert trimmed["strict"]["rmse"] != whole["strict"]["rmse"]
    assert trimmed["masked_values"] <= whole["masked_values"]

    corpus = shutil.copytree(DEMO / "corpus", tmp_path / "corpus")
    path = corpus / f"{DataDir.load(work.work_dir / 'data' / 'test').utterances[0].replace('-', '/')}.csv"
    times, values, channels = read_csv(path)
    values[(times > 0.4) & (times < 0.7), channels.index("TD_x")] = np.nan
    write_csv(path, times, values, channels)
    prepare(work, corpus)
    assert scores(work, "gap")["masked_values"] - whole["masked_values"] == pytest.approx(30, abs=1)


def test_runs_on_other_data_keep_their_own_rows(work, capsys):
    assert scores(work, "text")["trained_on"] == 0
    assert scores(work, "all", "--train-set", "all")["trained_on"] == 9
    assert "holds the split 'text', not 'speaker'" in work.failure(5, "--split", "speaker")
    prepare(work, split="speaker")
    scores(work, "speaker", "--split", "speaker")
    folders = [str(work.exp / f"tiny_{name}") for name in ("text", "all", "speaker")]
    assert main(["compare", *folders, "--against", "tiny_text:tiny_all"]) == 0
    said = capsys.readouterr().out
    rows = {cells[1]: cells for line in said.splitlines() if len(cells := list(map(str.strip, line.split("|")))) > 1}
    assert [rows[f"tiny_{name}"][7] for name in ("text", "all", "speaker")] == ["9", "9", "20"]  # 10 enrol
    assert rows["tiny_text"][8] == "tiny_all"
    assert "9 UTTERANCES ALSO TRAINED ON" in said


def test_aaitk_score_gives_stage_8s_figures_and_compares_with_them(work, tmp_path, capsys):
    strict, folder, out = scores(work, "a")["strict"], work.exp / "tiny_a", tmp_path / "again.json"
    for predicted in (folder / "test", folder / "model.safetensors"):
        assert (
            main(["score", str(predicted), str(work.work_dir / "data" / "test"), "--out", str(out), "--overwrite"]) == 0
        )
        again = json.loads(out.read_text())
        for name in ("utterances", "rmse", "pcc", "range_ratio", "peak_velocity_ratio"):
            assert again[name] == pytest.approx(strict[name], abs=1e-4)
    assert main(["compare", str(folder), str(out), "--out", str(tmp_path)]) == 0
    assert "0.000 (" in capsys.readouterr().out.split("again.json")[-1]


def test_a_copy_of_a_training_speaker_is_not_scored_as_unseen(work, tmp_path):
    corpus = shutil.copytree(DEMO / "corpus", tmp_path / "corpus")
    for path in corpus.glob("large/*"):
        shutil.copy(path, corpus / "small" / path.name.replace("large", "small"))
    prepare(work, corpus, "speaker")
    assert re.search(r"small-small_001 in \S+test has the same sound as large-large_001", work.failure(2))


def test_a_text_that_is_not_named_is_not_called_unseen(work):
    for name in ("text", "utt2prompt"):
        path = work.work_dir / "data" / "train" / name
        path.write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    assert scores(work, "a")["texts"] == "unknown"
    page = (work.exp / "tiny_a" / "RESULTS.md").read_text()
    assert "MAY BE TRAINED ON" in page and "`prompt`" in page and "unseen texts" not in page
    card = TrainedModel.load(work.exp / "tiny_a" / "model.safetensors").card
    assert "unseen" not in card.scores["valid"].conditions and card.seed == 0 and card.training
