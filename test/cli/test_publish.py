import sys

import numpy as np
import pytest
import yaml
from hub_server import Repository
from tiny_models import recordings, save_tiny_model, tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.inference.card import Score


def publish(*arguments):
    return main(["publish", *map(str, arguments)])


@pytest.fixture
def model(tmp_path):
    source = tiny_model("causal").card.trained_on[0].model_copy(update={"corpus": "<b>our</b> | corpus"})
    scores = {"valid": Score(rmse=1.234, pcc=0.8, conditions="seen speakers")}
    tiny_model("causal").with_card(trained_on=(source,), scores=scores).save(tmp_path / "secret name.safetensors")
    return tmp_path / "secret name.safetensors"


def test_a_published_model_loads_from_the_hub(hub, model, tmp_path):
    assert publish(model, "lab/model", "--dry-run", tmp_path / "preview") == 0 and not hub.requests
    assert publish(model, "lab/model") == 0
    repository = hub.repositories["lab/model"]
    assert repository.files == {path.name: path.read_bytes() for path in (tmp_path / "preview").glob("[!.]*")}
    assert repository.files["model.safetensors"] == model.read_bytes() and not repository.private
    assert aaitk.load("hf://lab/model").card == aaitk.load(model).card


def test_a_published_model_runs_without_torch(hub, tmp_path, monkeypatch, capsys):
    take = recordings("medium")[0]
    expected = tiny_model("ensemble").invert(take, speaker="large")
    assert publish(own := save_tiny_model(tmp_path, "ensemble"), "lab/model") == 0
    monkeypatch.setitem(sys.modules, "torch", None)
    found = aaitk.load("hf://lab/model").invert(take, speaker="large")
    np.testing.assert_allclose(found.columns(True)[1], expected.columns(True)[1], atol=0.001)
    assert found.origin.model == "hf://lab/model"
    assert publish(own, "lab/another") == 1 and "aaitk[train]" in capsys.readouterr().err


@pytest.mark.parametrize("licence", [None, "cc-by-4.0"])
def test_the_card_describes_the_model_and_assumes_no_licence(model, tmp_path, licence):
    assert publish(model, "lab/model", "--dry-run", tmp_path / "out", *[f"--license={licence}"] * bool(licence)) == 0
    _, metadata, text = (tmp_path / "out" / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(metadata).get("license") == licence and yaml.safe_load(metadata)["language"] == ["en"]
    for fact in (r"6 utterances of \<b>our\</b> \| corpus", "SYNTHETIC", "TT_x TT_y LA", "PCC 0.800", "hf://lab/model"):
        assert fact in text
    assert "secret name" not in text and tmp_path.name not in text


def test_a_published_model_is_replaced_only_on_request(hub, model, tmp_path, capsys):
    assert publish(model, "lab/model", "--private") == 0 and hub.repositories["lab/model"].private
    other = save_tiny_model(tmp_path, "causal")
    assert publish(other, "lab/model") == 1 and "--overwrite" in capsys.readouterr().err
    assert publish(other, "hf://lab/model", "--overwrite") == 0
    assert [each["model.safetensors"] for each in hub.repositories["lab/model"].commits.values()] == [
        model.read_bytes(),
        other.read_bytes(),
    ]


@pytest.mark.parametrize(
    ("arguments", "token", "advice"),
    [
        (["lab/public", "--private"], None, "exists and is public"),
        (["model"], None, "write OWNER/NAME"),
        (["lab/model", "--license=unheard-of"], None, '"license" must be one of'),
        (["lab/model"], "hf_expired", "hf auth login"),
    ],
)
def test_a_refusal_is_one_line_and_uploads_nothing(hub, model, capsys, monkeypatch, arguments, token, advice):
    hub.repositories["lab/public"] = Repository()
    if token:
        monkeypatch.setenv("HF_TOKEN", token)
    assert publish(model, *arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line and not hub.large_files


def test_the_card_of_a_ready_model_says_what_it_shows(tmp_path):
    assert main(["publish", "general", "lab/general", "--dry-run", str(tmp_path / "preview")]) == 0
    card = (tmp_path / "preview" / "README.md").read_text("utf-8")
    assert "rules of phonetics that a language model wrote" in card
    assert "millimetres are those of a typical mouth" in card
