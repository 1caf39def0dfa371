"""Ready models, with tiny stand-ins; models on the hub; and encoders that a model only names."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from causal_models import VARIANTS, causal_model
from tiny_encoders import load_encoder, save_tiny_encoder
from tiny_models import recordings, save_tiny_model, tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Request, TrainedModel
from aaitk.inference.runners import TorchRunner
from aaitk.io.bundle import nest
from aaitk.io.trajectory_files import read_csv

TAKE = recordings("medium")[0]


def in_a_new_process(*arguments, unwanted):
    """The exit status, and which of these modules were imported."""
    script = f"import sys; from aaitk.__main__ import main; print(main(), *{unwanted!r} & sys.modules.keys())"
    return subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True).split()


def test_every_command_takes_a_ready_models_name(ready, capsys):
    Path("general").mkdir()  # a folder of that name hides nothing
    assert main(["invert", "general", str(TAKE), "--out", "general"]) == 0
    expected = tiny_model().invert(read_audio(TAKE), 16000).values
    np.testing.assert_allclose(read_csv(Path(f"general/{TAKE.stem}.csv"))[1], expected, atol=0.001)
    np.testing.assert_array_equal(aaitk.load("General").invert(TAKE).values, expected)
    assert main(["info", "mini"]) == 0 and "causal TCN" in capsys.readouterr().out
    assert main(["export", "mini", "mini.onnx"]) == 0
    assert main(["publish", "mini", "lab/mini", "--dry-run", "preview"]) == 0
    assert aaitk.load("mini.onnx").card == aaitk.load("preview/model.safetensors").card == aaitk.load("mini").card
    assert main(["stream", "general"]) == 1 and "general: this model cannot stream" in capsys.readouterr().err
    Path("anna").mkdir()
    for take in (TAKE, TAKE.with_suffix(".csv")):
        (Path("anna") / take.name).write_bytes(take.read_bytes())
    before = (ready / "general.safetensors").read_bytes()
    assert main(["adapt", "general", "anna", "--out", str(ready / "general.safetensors")]) == 1
    assert (ready / "general.safetensors").read_bytes() == before


def test_a_file_with_a_ready_models_name_is_used_and_named(ready, caplog):
    tiny_model("dnn").save(Path("general"))
    assert aaitk.load("general").card.system.network.type == "dense"
    assert "Using the file ./general" in caplog.text


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("genral", "did you mean general"),
        ("mini.safetensors", "did you mean mini"),
        ("./general", "give general, mini, a model file"),
        ("lab/model", "or hf://OWNER/NAME"),
        ("https://huggingface.co/lab/model/tree/main", r"did you mean hf://lab/model\?"),
        ("exp", "is a folder; give exp/model.safetensors"),
        (".", "is a folder, not a model"),
        (TAKE, "is a recording, not a model"),
        ("hf://model", "write hf://OWNER/NAME"),
        ("hf://lab/a model", "write hf://OWNER/NAME"),
    ],
)
def test_a_mistaken_name_gets_advice(ready, name, advice):
    Path("exp").mkdir()
    Path("exp/model.safetensors").touch()
    with pytest.raises(AaitkError, match=advice):
        find_model(name)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("talker", [None, "large"])
def test_a_causal_model_gives_in_numpy_what_it_gives_in_torch(variant, talker):
    model, by_torch = causal_model(variant), replace(causal_model(variant))
    vars(by_torch)["runner"] = TorchRunner(model.card.system, model.trained_network())
    for samples in (read_audio(TAKE), read_audio(TAKE)[8000:8400]):
        found, expected = (each.run_network(Request(Audio.from_samples(samples), talker)) for each in (model, by_torch))
        assert found.keys() == expected.keys()
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-4, rtol=1e-4)


def test_a_causal_model_inverts_without_torch(tmp_path):
    path = save_tiny_model(tmp_path, "causal")
    assert in_a_new_process("invert", path, TAKE, "--out", tmp_path, unwanted={"torch", "huggingface_hub"}) == ["0"]


def test_a_model_on_the_hub_follows_its_branch_and_is_kept_for_offline_use(hub, tmp_path):
    old, new = (save_tiny_model(tmp_path, name).read_bytes() for name in ("tcn", "dnn"))
    first = hub.put("lab/model", {"model.safetensors": old})
    assert find_model("hf://lab/model").read_bytes() == old
    hub.put("lab/model", {"model.safetensors": new})
    assert find_model(Path("hf://lab/model/")).read_bytes() == new
    hub.requests = 0
    assert find_model(f"hf://lab/model@{first}").read_bytes() == old and not hub.requests
    hub.stop()
    assert aaitk.load("hf://lab/model").card.system.network.type == "dense"
    with pytest.raises(AaitkError, match="cannot be reached.*mini"):
        find_model("hf://lab/other")


@pytest.mark.parametrize(
    ("address", "cause"),
    [("lab/none", "no such repository"), ("lab/empty@v2", "no such revision"), ("lab/empty", "has no model")],
)
def test_what_the_hub_lacks_is_named(hub, capsys, address, cause):
    hub.put("lab/empty", {"README.md": ""})
    assert main(["info", f"hf://{address}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.fixture
def by_reference(hub, tmp_path):
    """A model file that names an encoder on the hub, which has moved on since; and the model with it inside."""
    pytest.importorskip("transformers")
    save_tiny_encoder(tmp_path / "whisper")
    commit = hub.put("lab/whisper", {path.name: path.read_bytes() for path in (tmp_path / "whisper").iterdir()})
    hub.put("lab/whisper", {"model.safetensors": "newer weights"})
    encoder, model = load_encoder(tmp_path / "whisper", (1, 2)), tiny_model("encoder")
    own = {name: array for name, array in model.weights.items() if name.startswith("members.")}
    named = model.card.system.encoder.model_copy(update={"name": "lab/whisper", "revision": commit})
    model = model.with_card(encoder=encoder.architecture)
    naming = model.with_card(system=model.card.system.model_copy(update={"encoder": named}))
    replace(naming, weights=own).save(tmp_path / "naming.safetensors")
    weights = nest("encoder", {name: tensor.numpy() for name, tensor in encoder.state_dict().items()})
    return tmp_path / "naming.safetensors", replace(model, weights=own | weights)


def test_a_named_encoder_is_downloaded_once_and_read_without_transformers(hub, by_reference, tmp_path, capsys):
    path, whole = by_reference
    assert main(["info", str(path)]) == 0
    assert "downloaded on first use" in capsys.readouterr().out and not hub.requests
    expected = whole.invert(read_audio(TAKE), 16000).values
    np.testing.assert_array_equal(aaitk.load(path).invert(TAKE).values, expected)
    assert hub.requests
    hub.requests = 0
    assert in_a_new_process("invert", path, TAKE, "--out", tmp_path / "out", unwanted={"transformers"}) == ["0"]
    assert not hub.requests


def test_an_export_holds_a_named_encoder_and_an_adapted_model_still_names_it(by_reference, tmp_path):
    path, whole = by_reference
    assert main(["export", str(path), str(tmp_path / "model.onnx")]) == 0
    exported = TrainedModel.load(tmp_path / "model.onnx")
    assert exported.card.system.encoder.revision is None
    np.testing.assert_allclose(*(each.invert(read_audio(TAKE), 16000).values for each in (exported, whole)), atol=0.001)
    (tmp_path / "anna").mkdir()
    for take in recordings("medium"):
        for file in (take, take.with_suffix(".csv")):
            (tmp_path / "anna" / file.name).write_bytes(file.read_bytes())
    assert main(["adapt", str(path), str(tmp_path / "anna"), "--out", str(tmp_path / "anna.safetensors")]) == 0
    adapted = TrainedModel.load(tmp_path / "anna.safetensors")
    assert adapted.card.system.encoder == TrainedModel.load(path).card.system.encoder
    assert not any(name.startswith("encoder.") for name in adapted.weights)


@pytest.mark.parametrize("switched_off", [False, True])
def test_offline_one_line_names_mini_however_many_recordings(hub, by_reference, tmp_path, switched_off):
    hub.stop()
    command = [sys.executable, "-m", "aaitk", "invert", by_reference[0], *recordings("medium"), "--out", tmp_path / "o"]
    environment = os.environ | {"HF_HUB_OFFLINE": str(int(switched_off))}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=20)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "connect to the internet once, or use the model `mini`" in line
    assert not (tmp_path / "o").exists()
