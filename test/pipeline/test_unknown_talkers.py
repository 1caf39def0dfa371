"""The guide and the error bars for talkers whom a model never met, on the synthetic demo corpus."""

import json

import numpy as np
import pytest
from recipe_runs import DEMO, InProcess
from tiny_encoders import save_tiny_encoder

import aaitk
from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import read_csv
from aaitk.pipeline.strangers import RIDGE, LinearMap, products_of

TINY = ["network.width=16", "ensemble=1", "train.max_epochs=2", "augment=[{speed: 1.1}]", "guide.model=mini"]
NO_JAW = "targets.sensors=[TT, TB, TD, UL, LL]"


@pytest.fixture
def recipe(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def train(recipe, tag, *settings, stages=(2, 5), code=0):
    encoder = recipe.work_dir / "encoder"
    if not encoder.exists():
        save_tiny_encoder(encoder)
    settings = [*TINY, f"encoder.name={encoder}", "encoder.layers=[1]", *settings]
    for stage in stages:
        recipe.stage(stage, "--conf", "fast", "--tag", tag, *(f"--set={each}" for each in settings), code=code)
    return recipe.exp / f"fast_{tag}" / "model.safetensors"


def held_out(recipe):
    data = DataDir.load(recipe.work_dir / "data" / "test")
    return [data.audio(each) for each in data.utterances]


def correlations(first, second, channel):
    return np.mean([np.corrcoef(a[channel], b[channel])[0, 1] for a, b in zip(first, second, strict=True)])


def test_sums_give_the_ridge_regression_of_their_rows():
    rng = np.random.default_rng(0)
    inputs = (500 + rng.normal(size=(9000, 6)) * [1, 2, 3, 4, 5, 6]).astype(np.float32)
    targets = ((inputs - 500) @ rng.normal(size=(6, 2)) + rng.normal(size=(9000, 2))).astype(np.float32)
    blocks = list(zip(np.array_split(inputs, 12), np.array_split(targets, 12), strict=True))
    fitted = LinearMap.fit(products_of(blocks) - products_of(blocks[8:]), channels=2)
    x, y = (each[:6000] - each[:6000].mean(axis=0, dtype=float) for each in (inputs, targets))
    penalty = np.diag(np.sqrt(RIDGE * (x**2).sum(axis=0)))
    expected = np.linalg.lstsq(np.vstack([x, penalty]), np.vstack([y, np.zeros((6, 2))]))[0]
    np.testing.assert_allclose(fitted.weight, expected.T, atol=1e-3)
    np.testing.assert_allclose(fitted(inputs[:6000]).mean(axis=0), targets[:6000].mean(axis=0), atol=1e-2)


def test_a_guide_moves_unknown_talkers_towards_itself_and_leaves_known_ones(recipe):
    plain, mixed = (aaitk.load(train(recipe, *each)) for each in (["a", "guide=null"], ["b", "guide.weight=0.8"]))
    assert len(list(recipe.exp.glob("trained/*/network"))) == 1
    audio, speaker = held_out(recipe), plain.speakers[0]
    known = [model.invert(audio[0], 16000, speaker=speaker).values for model in (plain, mixed)]
    np.testing.assert_allclose(*known, atol=1e-4)
    before, after, guides = (model.invert_many(audio, 16000) for model in (plain, mixed, aaitk.load("mini")))
    gains = [correlations(after, guides, name) - correlations(before, guides, name) for name in ("TT_x", "TD_y", "LA")]
    assert np.mean(gains) > 0.1
    np.testing.assert_allclose(mixed.invert(audio[1], 16000).values, after[1].values, atol=1e-3)


def test_a_borrowed_sensor_is_the_guides_and_is_marked(recipe, capsys, caplog, tmp_path):
    path = train(recipe, "jaw", NO_JAW, "guide.borrow=[li]", stages=(2, 5, 7, 8))
    model, audio = aaitk.load(path), held_out(recipe)
    own = model.invert_many(audio, 16000, speaker=model.speakers[0])
    assert correlations(own, aaitk.load("mini").invert_many(audio, 16000), "LI_y") > 0.4
    assert own[0]["LI_y"].mean() < own[0]["UL_y"].mean() and own[0]["LI_x"].mean() < own[0]["LL_x"].mean()
    assert np.isnan(own[0].deviations[:, -2:]).all() and np.isfinite(own[0].deviations[:, :-2]).all()
    scores = json.loads(path.with_name("scores.json").read_text())["sets"]
    assert np.isfinite(scores["test"]["strict"]["rmse"])
    assert scores["valid"]["coverage"] == pytest.approx(0.9, abs=0.03)  # of the channels that have bars
    capsys.readouterr()
    assert main(["info", str(path)]) == 0
    assert "LI_x LI_y are the guide's alone" in capsys.readouterr().out

    data = DataDir.load(recipe.work_dir / "data" / "test")
    exported, take = tmp_path / "model.onnx", data.tables["wav.scp"][data.utterances[0]]
    assert main(["export", str(path), str(exported)]) == 0
    assert main(["invert", str(exported), take, "--out", str(tmp_path / "out")]) == 0
    assert "LI_x, LI_y were never measured" in caplog.text
    np.testing.assert_allclose(read_csv(next(tmp_path.glob("out/*.csv")))[1], model.invert(take).values, atol=2e-3)

    assert main(["view", take, "--model", str(path), "--out", str(tmp_path / "take.html")]) == 0
    for page in (tmp_path / "take.html", path.with_name("RESULTS.md")):
        assert "were never measured" in page.read_text()

    write_textgrid(labels := tmp_path / "take.TextGrid", {"phones": data.phones(data.utterances[0])})
    for source in (take, next(tmp_path.glob("out/*.csv"))):
        assert "gesture_borrowed" in aaitk.measure(source, textgrids=labels, model=str(exported)).columns["tokens"]

    adapted = tmp_path / "adapted.safetensors"
    assert main(["adapt", str(path), str(data.path), "--speaker", model.speakers[0], "--out", str(adapted)]) == 0
    assert aaitk.load(adapted).card.system.guide is None
    assert np.isfinite(aaitk.load(adapted).invert(take).values).all()


def test_a_sensor_that_one_speaker_never_had_is_marked_in_their_mouth_alone(recipe, caplog, tmp_path):
    data = DataDir.load(recipe.work_dir / "data" / "train")
    unlucky, other = sorted(data.spk2utt)[:2]
    masks = dict.fromkeys(data.spk2utt[unlucky], "TD 0 100")
    DataDir({**data.tables, "utt2masked": masks}).save(recipe.work_dir / "data" / "masked")
    options = "--train-set=masked", "--conf=dnn", "--tag=masked", "--set=network.width=8", "--set=train.max_epochs=1"
    for stage in (2, 5):
        recipe.stage(stage, *options, "--set=features.vtln=false")
    path, take = recipe.exp / "dnn_masked" / "model.safetensors", data.tables["wav.scp"][data.utterances[0]]
    assert aaitk.load(path).invert(take, speaker=unlucky).origin.borrowed == ("TD_x", "TD_y")
    assert not aaitk.load(path).invert(take, speaker=other).origin.borrowed
    assert main(["invert", str(path), take, f"--speaker={unlucky}", f"--out={tmp_path}"]) == 0
    assert "TD_x, TD_y were never measured" in caplog.text


def test_a_sensor_that_the_guide_lacks_is_refused_before_any_training(recipe):
    train(recipe, "velum", "guide.borrow=[VEL]", stages=[2], code=1)
    assert "guide.borrow: mini has no VEL_x" in recipe.error


def test_a_guide_that_has_learnt_from_a_held_out_speaker_is_refused(recipe):
    guide = train(recipe, "all", "guide=null")
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(recipe.work_dir / "data"), "--split", "loso"]) == 0
    settings = f"--set=encoder.name={recipe.work_dir / 'encoder'}", f"--set=guide.model={guide}"
    assert "holds out as unseen; give guide.model" in recipe.failure(2, "--conf=fast", "--split=loso", *settings)


def test_the_bars_of_a_speaker_who_was_never_met_cover_nine_tenths(recipe):
    data = recipe.work_dir / "data"
    sets = {name: DataDir.load(data / name) for name in ("train", "valid", "test")}
    left_out = sorted(sets["train"].spk2utt)[1]
    for name, own in sets.items():
        kept = [each for each, speaker in own.utt2spk.items() if (speaker == left_out) == (name == "test")]
        own.subset(kept).save(data / f"fold_{name}")
    sets["train"].subset(sets["train"].spk2utt[left_out]).save(data / "fold_test_enrol")
    options = "--train-set=fold_train", "--valid-set=fold_valid", "--test-sets=fold_test", "--conf=dnn"
    settings = "loss.error_bars=true", "network.width=32", "train.max_epochs=4", "features.vtln=false"
    for stage in (2, 5, 7, 8):
        recipe.stage(stage, *options, "--tag=fold", *(f"--set={each}" for each in settings))
    scales = aaitk.load(recipe.exp / "dnn_fold" / "model.safetensors").card.deviation_scales
    assert np.mean(scales["unseen"]) > np.mean(scales["seen"])
    coverage = json.loads((recipe.exp / "dnn_fold" / "scores.json").read_text())["sets"]["fold_test"]["coverage"]
    assert 0.85 <= coverage <= 0.97, coverage
