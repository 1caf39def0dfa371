"""Each kind of system, tiny, through the stages, on the synthetic demo corpus."""

import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
from recipe_runs import InProcess
from tiny_encoders import save_tiny_encoder

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.inference.model import TrainedModel
from aaitk.io.ark import read_matrices
from aaitk.io.bundle import unnest
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.trajectory_files import read_csv
from aaitk.training.history import History

NARROW = "{width: 16, cells: 8, projection: 4, dense_layers: 1, splice: [-2, 0, 2]}"
TRAIN = "{max_epochs: 3, batch_size: 8, learning_rate: 0.02}"


@pytest.fixture
def recipe(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def run(recipe, base, extra="", stages=range(2, 9)):
    """Returns the model and its strict test scores."""
    conf = recipe.work_dir / f"{base}.yaml"
    shipped = f"base: conf/{base}.yaml\nfeatures: {{vtln: false}}\ntrain: {TRAIN}\nnetwork: {NARROW}\n"
    conf.write_text(shipped + extra + f"\nclassifier: {{network: {NARROW}}}" * ("hier" in base))
    for stage in stages:
        recipe.stage(stage, "--conf", conf)
    scores = json.loads((recipe.exp / base / "scores.json").read_text())
    return TrainedModel.load(recipe.exp / base / "model.safetensors"), scores


def assert_invert_equals_stage_seven(recipe, name, *options):
    test = DataDir.load(recipe.work_dir / "data" / "test")
    utterance, expected = next(read_matrices(f"scp:{recipe.exp / name / 'test' / 'predicted.scp'}"))
    out, model = recipe.work_dir / "inverted", recipe.exp / name / "model.safetensors"
    words = "invert", model, test.tables["wav.scp"][utterance], "--speaker", test.utt2spk[utterance], "--out", out
    assert main(list(map(str, [*words, *options]))) == 0
    np.testing.assert_allclose(read_csv(next(out.glob("*.csv")))[1], expected, atol=1e-3)


@pytest.mark.parametrize("name", ["blstm", "dnn_mdn", "rnn_mtl", "hier_dnn_dnn_noinit", "hier_rnn_ctc"])
def test_a_system_learns_and_runs_on_audio_alone(recipe, name):
    model, scores = run(recipe, name)
    assert scores["sets"]["test"]["strict"]["pcc"] > 0.3 and not scores["uses_transcripts"]
    assert model.card.scores["valid"].rmse == pytest.approx(scores["sets"]["valid"]["strict"]["rmse"], rel=1e-4)
    assert_invert_equals_stage_seven(recipe, name)


@pytest.mark.parametrize("name", ["rnn_phone", "gvp_hier_dnn"])
def test_a_system_with_phones_takes_a_transcript(recipe, name):
    _, scores = run(recipe, name, "align: {prefer_corpus_labels: false}")
    assert scores["sets"]["test"]["strict"]["pcc"] > 0.3 and scores["uses_transcripts"]
    sets = [DataDir.load(recipe.work_dir / "data" / each) for each in ("train", "valid", "test")]
    assert set(read_ctm(recipe.exp / "align" / "phones.ctm")) == {each for data in sets for each in data.utterances}
    assert_invert_equals_stage_seven(recipe, name, "--transcript", sets[2].tables["text"][sets[2].utterances[0]])


def test_a_hierarchical_system_trains_its_parents_once_for_all(recipe):
    child, scores = run(recipe, "hier_rnn_rnn", stages=[5, 7, 8])
    assert 0.15 < scores["classifier_frame_accuracy"] <= 1
    networks = {path: path.stat().st_mtime_ns for path in recipe.exp.glob("trained/*/network/model.safetensors")}
    run(recipe, "rnn")
    assert len(networks) == 3
    assert {path: path.stat().st_mtime_ns for path in recipe.exp.glob("trained/*/network/*.safetensors")} == networks
    later, earlier = (History.load(recipe.exp / name).epochs for name in ("hier_rnn_rnn", "rnn"))
    assert later[0]["train_loss"] < earlier[-2]["train_loss"]
    classifier = next(each for each in map(TrainedModel.load, networks) if each.card.system.output.kind == "phones")
    for name, array in unnest("members.0", classifier.weights).items():
        np.testing.assert_array_equal(child.weights[f"members.0.classifier.{name}"], array)


def test_phone_systems_skip_what_has_no_transcript_and_say_so(recipe, caplog):
    for name in ("train", "test"):
        data = DataDir.load(recipe.work_dir / "data" / name)
        for table in ("text", "phones.ctm"):
            del data.tables[table][data.utterances[0]]
        data.save(data.path, overwrite=True)
    for name, trained_on, scored in (("dnn_phone", 71, 8), ("dnn", 72, 9)):
        assert run(recipe, name)[1]["sets"]["test"]["strict"]["utterances"] == scored
        assert f"train: {trained_on} utterances" in (recipe.exp / name / "train.log").read_text()
    assert "train: skipping 1 of 72 utterances" in (recipe.exp / "dnn_phone" / "train.log").read_text()


@pytest.mark.parametrize(("extra", "members"), [("}\nensemble: 2", 2), (", lora_rank: 2}\nensemble: 1", 1)])
def test_an_encoder_model_carries_its_encoder_and_calibrated_error_bars(recipe, extra, members):
    encoder = recipe.work_dir / "encoder"
    save_tiny_encoder(encoder)
    smaller = "guide: {model: mini}\naugment: [{speed: 1.1, noise: true}]"
    model, scores = run(recipe, "fast", f"{smaller}\nencoder: {{name: {encoder}, layers: [1]{extra}")
    assert scores["sets"]["test"]["strict"]["pcc"] > 0.3
    assert scores["sets"]["valid"]["coverage"] == pytest.approx(0.9, abs=0.005)
    assert list(model.card.deviation_scales) == ["seen", "unseen"] and not model.card.narrow_band
    read_outs = {array.tobytes() for name, array in model.weights.items() if name.endswith(".read_out.weight")}
    assert len(read_outs) == members
    shutil.rmtree(encoder)
    assert_invert_equals_stage_seven(recipe, "fast")


def test_a_model_knows_that_it_was_validated_on_narrow_band_speech(recipe):
    valid = DataDir.load(recipe.work_dir / "data" / "valid")
    for utterance in valid.utterances:
        path = recipe.work_dir / f"{utterance}.wav"
        soundfile.write(path, valid.audio(utterance)[::2], 8000)
        valid.tables["wav.scp"][utterance] = str(path)
    valid.save(valid.path, overwrite=True)
    assert run(recipe, "dnn")[0].card.narrow_band


def test_a_file_of_tables_gives_published_figures_beside_the_measured(recipe):
    study = recipe.work_dir / "paper.yaml"
    rows = "[{conf: tcn128, published: [1.30, 0.80]}, {conf: tcn128, set: loss.rmse_weight=0}]"
    figure = "{title: Figure, confs: [tcn128], channels: [TT_y, XX_y]}"
    study.write_text(f"title: Paper\npaper_protocol: true\ntables: [{{title: One, rows: {rows}}}]\nfigure: {figure}")
    options = "--sweep", study, "--sweep", "seed=0,1", "--tag=t", "--set=network.width=8", "--set=train.max_epochs=1"
    assert len([task for task in recipe.stage(5, *options) if task[0] == "train"]) == 4
    recipe.stage(8, *options)
    (page,) = recipe.exp.glob("sweep_paper*/RESULTS.md")
    first, second = (
        [c.strip() for c in line.split("|")] for line in page.read_text().splitlines() if "| tcn128" in line
    )
    errors = []
    for seed in (0, 1):
        with (recipe.exp / f"tcn128_t_seed={seed}" / "utterance_scores.csv").open() as file:
            own = [row for row in csv.DictReader(file) if (row["set"], row["protocol"]) == ("test", "strict")]
        errors.append(np.mean([float(row["rmse"]) for row in own]))
    assert first[5] == f"{np.mean(errors):.3f} ± {np.std(errors, ddof=1):.3f}" and first[-2] == "1.30 / 0.80"
    assert second[7] == "tcn128_t"
    assert float(second[8].split()[0]) == pytest.approx(float(second[5].split()[0]) - np.mean(errors), abs=0.002)
    assert {path.name for path in page.parent.glob("*.png")} == {"table1_test.png", "trajectories.png"}
    assert main(["compare", *(str(path.parent) for path in sorted(recipe.exp.glob("*/scores.json")))]) == 0
    assert first[5] in recipe.capsys.readouterr().out
