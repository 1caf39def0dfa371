import json
import sys

import pytest
import torch
from tiny_encoders import load_encoder, noise_rows, save_tiny_encoder

from aaitk.errors import AaitkError

pytest.importorskip("transformers")


@pytest.fixture
def model(tmp_path):
    return save_tiny_encoder(tmp_path, "wavlm")


def test_shards_and_torch_files_give_the_same_encoder(tmp_path, model):
    expected = load_encoder(tmp_path)(noise_rows(9))
    save_tiny_encoder(tmp_path / "shards", "wavlm", max_shard_size="10KB")
    assert not (tmp_path / "shards" / "model.safetensors").exists()
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    for folder in (tmp_path, tmp_path / "shards"):
        assert torch.equal(load_encoder(folder)(noise_rows(9)), expected)


def test_whisper_is_read_in_bfloat16_and_from_torchs_own_file(tmp_path):
    model = save_tiny_encoder(tmp_path / "plain", "whisper").bfloat16()
    model.save_pretrained(tmp_path)
    expected = load_encoder(tmp_path)(noise_rows(9))
    torch.testing.assert_close(expected, load_encoder(tmp_path / "plain")(noise_rows(9)), atol=0.1, rtol=0.1)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert torch.equal(load_encoder(tmp_path)(noise_rows(9)), expected)


def test_weight_norm_is_read_under_its_older_names(tmp_path, model):
    expected, older = load_encoder(tmp_path)(noise_rows(9)), {}
    for name, tensor in model.state_dict().items():
        name = name.replace("parametrizations.weight.original0", "weight_g")
        older[name.replace("parametrizations.weight.original1", "weight_v")] = tensor
    (tmp_path / "model.safetensors").unlink()
    torch.save(older, tmp_path / "pytorch_model.bin")
    assert older.keys() != model.state_dict().keys() and torch.equal(load_encoder(tmp_path)(noise_rows(9)), expected)


def test_a_torch_file_runs_no_code(tmp_path, model):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model.safetensors").unlink()
    torch.save({"weight": MakesFile()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(AaitkError, match="cannot read"):
        load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "this is a bert model"),
        ({"hidden_act": "relu"}, "hidden_act = relu is not supported"),
        ({"num_hidden_layers": 2}, "no layer 3; choose from 1 to 2"),
        ({"conv_bias": True}, "it lacks .*conv.bias"),
        ({"intermediate_size": 8}, "do not fit its config"),
    ],
)
def test_an_unusable_model_is_refused(tmp_path, model, change, message):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(AaitkError, match=message):
        load_encoder(tmp_path)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_truncated_file_gives_one_line(tmp_path, model, file):
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-40])
    with pytest.raises(AaitkError, match=r"\A[^\n]*cannot read this encoder[^\n]*\Z"):
        load_encoder(tmp_path)


def test_no_family_needs_transformers(tmp_path, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert load_encoder(tmp_path)(noise_rows(9)).isfinite().all()
