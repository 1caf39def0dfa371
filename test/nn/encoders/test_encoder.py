import json
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import soundfile
import torch
from pydantic import ValidationError
from tiny_encoders import VARIANTS, load_encoder, noise_rows, save_tiny_encoder

from aaitk.config.system import EncoderSettings
from aaitk.errors import AaitkError
from aaitk.nn.encoders import source
from aaitk.nn.encoders.encoder import Encoder
from aaitk.nn.layout import Layout

transformers = pytest.importorskip("transformers")
FAMILIES = ["whisper", "wav2vec2", "hubert", "wavlm-pre-norm"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """variant: (folder, transformers' model)"""
    folders = {variant: tmp_path_factory.mktemp(variant) for variant in VARIANTS}
    return {variant: (folder, save_tiny_encoder(folder, variant)) for variant, folder in folders.items()}


def hidden_states(model, inputs):
    """The last is the model's output, after any final norm."""
    output = model(inputs, output_hidden_states=True)
    return (*output.hidden_states[:-1], output.last_hidden_state)


def whisper_states(model, samples):
    """transformers' hidden states on the clip's own length, and their centres in samples."""
    encoder = deepcopy(model.get_encoder())
    extractor = transformers.WhisperFeatureExtractor()
    mel = extractor(samples.numpy(), sampling_rate=16000, padding=False, return_tensors="pt").input_features
    frames = encoder.config.max_source_positions = mel.shape[2] // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:frames])
    return hidden_states(encoder, mel), 320 * np.arange(frames)


def wave_states(model, folder, samples):
    extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    values = extractor(samples.numpy(), sampling_rate=16000, return_tensors="pt").input_values
    states = hidden_states(model.base_model, torch.nn.functional.pad(values, (120, 280)))
    return states, 320 * np.arange(states[0].shape[1]) + 200 - 120


def assert_agrees(output, states, centres, layers):
    joined = torch.cat([states[layer][0] for layer in layers], dim=1).numpy()
    expected = np.stack([np.interp(160 * np.arange(len(output)) + 80, centres, column) for column in joined.T], axis=1)
    assert np.abs(output.numpy() - expected).max() < 1e-3 * joined.std()


@pytest.mark.parametrize("layers", [(3, 1), (2,)])
@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_hidden_states_are_those_of_transformers(tiny, variant, layers):
    folder, model = tiny[variant]
    rows = noise_rows(70)
    samples = rows.flatten()
    states = whisper_states(model, samples) if variant == "whisper" else wave_states(model, folder, samples)
    encoder = load_encoder(folder, layers).train()
    assert encoder.dim == 16 * len(layers)
    assert_agrees(encoder(rows), *states, layers)


@torch.no_grad()
def test_real_whisper_agrees_with_transformers(demo_corpus):
    try:
        folder = source.fetch("openai/whisper-tiny")
    except AaitkError as error:
        pytest.skip(str(error))
    samples = torch.from_numpy(soundfile.read(min(demo_corpus.glob("*/*.flac")), dtype="float32")[0][: 160 * 120])
    states = whisper_states(transformers.WhisperModel.from_pretrained(folder), samples)
    assert_agrees(load_encoder("openai/whisper-tiny", (2, 4))(samples.view(-1, 160)), *states, (2, 4))


def test_log_mel_is_whispers_down_to_its_floor(tiny):
    samples = torch.cat([torch.sin(0.3 * torch.arange(4000)), torch.zeros(1600), 1e-3 * noise_rows(10).flatten()])
    expected = transformers.WhisperFeatureExtractor()(samples.numpy(), sampling_rate=16000, padding=False)
    found = load_encoder(tiny["whisper"][0]).stem.log_mel(samples)
    np.testing.assert_allclose(found.T, expected.input_features[0], atol=1e-3)


@pytest.mark.parametrize("variant", ["whisper", "wav2vec2-pre-norm"])
@pytest.mark.parametrize("row", [20, 21])
@torch.no_grad()
def test_a_click_is_heard_at_its_own_time(tiny, variant, row):
    """With filters that are symmetric in time, and nothing to mix frames, the response is centred on the click."""
    encoder = load_encoder(tiny[variant][0], (1,))
    for name, parameter in encoder.named_parameters():
        if name.startswith("stem.convolutions") and name.endswith("weight"):
            parameter.fill_(1 / parameter.shape[1])
        elif not name.startswith("stem.projection."):
            parameter.zero_()
    encoder.stem.projection_norm = torch.nn.Identity()
    encoder.stem.norms = torch.nn.ModuleList(torch.nn.Identity() for _ in range(7))
    rows = torch.zeros(41, 160)
    rows[row, 79:81] = 1000
    output = encoder(rows)
    response = (output - output[8]).norm(dim=1)[10:32]
    assert float(response @ torch.arange(10.0, 32) / response.sum()) == pytest.approx(row, abs=0.05)


@pytest.mark.parametrize("variant", FAMILIES)
def test_an_utterance_is_the_same_alone_and_in_a_batch(tiny, variant):
    encoder = load_encoder(tiny[variant][0])
    utterances = [noise_rows(frames) for frames in (1, 37, 2, 32, 3, 64)]
    alone = [encoder(rows) for rows in utterances]
    assert [len(output) for output in alone] == [len(rows) for rows in utterances]
    packed = encoder(torch.cat(utterances), Layout([len(rows) for rows in utterances]))
    torch.testing.assert_close(packed, torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", FAMILIES)
def test_description_and_state_are_enough(tiny, variant):
    encoder = load_encoder(tiny[variant][0], (2,), lora_rank=2)
    settings = EncoderSettings(name="nowhere", layers=(2,), lora_rank=2)
    copy = Encoder(settings, json.loads(json.dumps(encoder.architecture)))
    copy.load_state_dict(encoder.state_dict())
    assert torch.equal(copy(noise_rows(9)), encoder(noise_rows(9)))


def test_running_needs_neither_transformers_nor_the_hub(tiny):
    architecture = load_encoder(tiny["whisper"][0]).architecture
    code = f"""
import sys, torch
sys.modules["transformers"] = sys.modules["huggingface_hub"] = None
from aaitk.nn.encoders.encoder import Encoder, EncoderSettings
print(*Encoder(EncoderSettings(name="a", layers=[1]), {architecture!r})(torch.zeros(5, 160)).shape)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "5 16\n"


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_stored_weight_is_used(tiny, variant):
    encoder = load_encoder(tiny[variant][0], (2,)).requires_grad_()
    encoder(noise_rows(9)).sum().backward()
    assert [name for name, parameter in encoder.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("variant", FAMILIES)
def test_only_lora_and_tuned_layers_learn(tiny, variant, monkeypatch):
    folder, rows, layout = tiny[variant][0], noise_rows(30), Layout([11, 19])
    frozen, encoder = load_encoder(folder), load_encoder(folder, lora_rank=2, tuned_layers=1)
    assert not any(parameter.requires_grad for parameter in frozen.parameters())
    torch.testing.assert_close(encoder(rows, layout), frozen(rows, layout))

    trained = {name: parameter for name, parameter in encoder.named_parameters() if parameter.requires_grad}
    assert {name for name in trained if "lora" not in name} == {n for n in frozen.state_dict() if "layers.2." in n}

    def gradients():
        found = torch.autograd.grad(encoder(rows, layout).sin().sum(), list(trained.values()))
        return dict(zip(trained, found, strict=True))

    quick = gradients()
    assert sum("lora_up" in name and bool(grad.abs().max() > 1e-5) for name, grad in quick.items()) == 2 * 4
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    torch.testing.assert_close(quick, gradients(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "wrong", [{"layers": []}, {"layers": [0]}, {"layers": [2, 2]}, {"tuned_layers": 3}, {"lora_rank": -1}]
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        EncoderSettings(**{"name": "a", "layers": [2]} | wrong)


def test_a_damaged_description_is_refused():
    with pytest.raises(AaitkError, match="description is damaged"):
        Encoder(EncoderSettings(name="a", layers=(1,)), {"stem": "os.system"})
