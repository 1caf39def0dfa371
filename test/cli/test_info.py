import json
import shutil

from recipe_runs import finished_demo
from tiny_models import tiny_model

from aaitk.__main__ import main
from aaitk.inference.card import Score
from aaitk.inference.model import TrainedModel


def info(path, capsys):
    assert main(["info", str(path)]) == 0
    return capsys.readouterr().out


def test_it_shows_what_the_card_holds(tmp_path, capsys):
    scores = {"valid": Score(rmse=1.234, pcc=0.8, conditions="seen speakers")}
    tiny_model("ensemble").with_card(scores=scores).save(tmp_path / "model.safetensors")
    said = info(tmp_path / "model.safetensors", capsys)
    for fact in (
        "MFCCs > TCN-16 + BLSTM-12",
        "6 utterances of demo (en, synthetic)",
        "small, large",
        "TT_x TT_y LA (mm)",
        "for training speakers",
        "valid: RMSE 1.23 mm, PCC 0.800 (seen speakers)",
    ):
        assert fact in said


def test_the_scores_beside_a_model_are_shown_only_if_they_are_its_own(tmp_path, tmp_path_factory, capsys):
    folder = shutil.copytree(finished_demo(tmp_path_factory).work_dir / "exp" / "tiny", tmp_path / "tiny")
    path = folder / "model.safetensors"
    rmse = json.loads((folder / "scores.json").read_text())["sets"]["test"]["strict"]["rmse"]
    assert f"test: RMSE {rmse:.2f} mm" in info(path, capsys)
    model = TrainedModel.load(path)
    for change in (
        {"trained_on": model.card.trained_on * 2},
        {"system": model.card.system.model_copy(update={"smoothing_hz": 5})},
    ):
        model.with_card(**change).save(path)
        assert "test: " not in info(path, capsys)
