import json

import numpy as np
import pytest
import safetensors
from format_1.make import FILES, HERE, MODELS, outputs, resumed_losses
from tiny_models import recordings, tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.config.design import design_of
from aaitk.config.system import System
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.io.bundle import load_bundle, save_bundle

EXPECTED = np.load(HERE / "expected.npz")


def header(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["aaitk"])


@pytest.mark.parametrize("file", FILES)
def test_a_file_of_format_1_gives_the_numbers_that_it_gave(file):
    np.testing.assert_allclose(outputs(file), EXPECTED[file], atol=0.002)


@pytest.mark.parametrize("name", MODELS)
def test_a_migrated_model_is_described_as_a_new_one_would_be(name, tmp_path):
    old = TrainedModel.load(HERE / f"{name}.safetensors")
    assert old.card.system == tiny_model(name).card.system
    old.save(tmp_path / "new.safetensors")
    assert header(HERE / f"{name}.safetensors")["format_version"] == 1
    assert header(tmp_path / "new.safetensors")["format_version"] == 3
    assert TrainedModel.load(tmp_path / "new.safetensors").card == old.card


def test_a_checkpoint_of_format_1_resumes_as_it_did(tmp_path, caplog):
    with caplog.at_level("INFO", "aaitk"):
        np.testing.assert_allclose(resumed_losses(tmp_path), EXPECTED["losses"], atol=1e-4)
    assert "Resuming at epoch 2" in caplog.text


def test_how_a_model_was_trained_is_not_in_its_file():
    training = {"seed": 3, "augment": [{"speed": 0.9}], "align": {"passes": 2}, "train": {"patience": 1}}
    assert design_of(System.model_validate(training | {"targets": {"trim_silence": True}})) == design_of(System())


def test_an_encoders_folder_is_not_in_the_file(tmp_path):
    (folder := tmp_path / "my whisper").mkdir()
    system = System.model_validate({"encoder": {"name": str(folder), "layers": [1]}})
    description, arrays = load_bundle(HERE / "encoder.safetensors", "model", "")
    description["card"]["system"]["encoder"]["name"] = str(folder)
    save_bundle(tmp_path / "old.safetensors", "model", description, arrays)
    migrated = TrainedModel.load(tmp_path / "old.safetensors").card.system
    assert design_of(system).encoder.name == migrated.encoder.name == "my whisper"


def test_a_description_that_is_not_of_its_format_is_refused(tmp_path):
    description, arrays = load_bundle(HERE / "mdn.safetensors", "model", "")
    del description["card"]["system"]["loss"]
    save_bundle(tmp_path / "old.safetensors", "model", description, arrays)
    with pytest.raises(AaitkError, match="is damaged"):
        TrainedModel.load(tmp_path / "old.safetensors")


@pytest.mark.parametrize(
    ("part", "message"), [("networks", "core 'absent' is not installed"), ("features", "front end 'absent' is not")]
)
def test_a_part_that_is_not_installed_is_named(tmp_path, capsys, part, message):
    model, system = tiny_model(), tiny_model().card.system
    absent = (system.network if part == "networks" else system.features).model_copy(update={"type": "absent"})
    system = system.model_copy(update={part: (absent,) if part == "networks" else absent})
    model.with_card(system=system).save(tmp_path / "m.safetensors")
    assert main(["invert", str(tmp_path / "m.safetensors"), str(recordings("small")[0]), f"--out={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "absent.py" in line


@pytest.mark.parametrize(
    ("sources", "synthetic"),
    [
        ([("ema", False)], False),
        ([("ema", True), ("rules", False)], True),
        ([("rules", True)], True),
        ([("rules", False), ("rules", True)], False),
        ([("ema", False), ("rules", True)], False),
    ],
)
def test_python_warns_of_synthetic_training_speech_as_the_command_does(tmp_path, caplog, sources, synthetic):
    first = tiny_model().card.trained_on[0]
    trained_on = tuple(first.model_copy(update={"targets": each, "synthetic": made_up}) for each, made_up in sources)
    tiny_model().with_card(trained_on=trained_on).save(tmp_path / "m.safetensors")
    aaitk.load(tmp_path / "m.safetensors")
    assert ("trained on synthetic speech" in caplog.text) == synthetic


def test_sources_are_kept_apart_though_each_has_commas():
    first = tiny_model().card.trained_on[0]
    sources = (first, first.model_copy(update={"targets": "rules"}))
    assert tiny_model().with_card(trained_on=sources).card.describe_sources().split("; ") == [*map(str, sources)]
