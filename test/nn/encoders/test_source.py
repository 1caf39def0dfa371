"""The real hub client, against a small hub on this computer."""

import json

import pytest
from huggingface_hub import constants

from aaitk.errors import AaitkError
from aaitk.nn.encoders import source

SMALL_FILES = {"config.json": "{}", "tokenizer.json": "{}"}
INDEX = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})


@pytest.mark.parametrize(
    "wanted",
    [
        {"model.safetensors": "w", "preprocessor_config.json": "{}"},
        {"model.safetensors.index.json": INDEX, "1.safetensors": "w", "2.safetensors": "w"},
        {"pytorch_model.bin": "w"},
    ],
)
def test_one_set_of_weights_is_downloaded_once(hub, wanted):
    commit = hub.put("lab/model", SMALL_FILES | {"pytorch_model.bin": "w"} | wanted)
    with pytest.raises(AaitkError, match="run stage 0"):
        source.locate("lab/model")
    assert hub.requests == 0
    folder = source.fetch("lab/model")
    assert {path.name for path in folder.iterdir()} == {"config.json", *wanted}
    hub.requests = 0
    assert source.fetch("lab/model") == source.locate("lab/model") == folder
    assert source.identity("lab/model") == commit
    assert hub.requests == 0


def test_an_interrupted_download_is_resumed(hub):
    hub.put("lab/model", SMALL_FILES | {"model.safetensors.index.json": INDEX, "1.safetensors": "w"})
    with pytest.raises(AaitkError, match="could not download"):
        source.fetch("lab/model")
    with pytest.raises(AaitkError, match="run stage 0"):
        source.locate("lab/model")
    hub.repositories["lab/model"].files["2.safetensors"] = b"w"
    assert (source.fetch("lab/model") / "2.safetensors").read_text() == "w"


def test_a_model_without_weights_is_refused(hub):
    hub.put("lab/model", SMALL_FILES)
    with pytest.raises(AaitkError, match=r"has no model\.safetensors"):
        source.fetch("lab/model")


def test_offline_the_message_offers_a_folder(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(AaitkError, match=r"lab/model: could not download .* give its folder"):
        source.fetch("lab/model")


def test_a_folder_is_used_in_place_and_known_by_its_files(hub, tmp_path):
    folder = tmp_path / "my model"
    with pytest.raises(AaitkError, match="no such folder"):
        source.fetch(str(folder))
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    with pytest.raises(AaitkError, match="or the weights"):
        source.fetch(str(folder))
    (folder / "model.safetensors").write_text("w")
    assert source.fetch(str(folder)) == folder
    before = source.identity(str(folder))
    assert source.identity(str(folder)) == before
    (folder / "model.safetensors").write_text("other")
    assert source.identity(str(folder)) != before
    assert hub.requests == 0
