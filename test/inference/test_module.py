import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import in_short_windows, recordings, save_tiny_model, tiny_model

from aaitk.audio.reading import read_audio
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError

COVERED = ["tcn", "blstm", "dnn", "rnn", "hierarchical", "ensemble", "causal", "encoder", "wavlm"]
ONE, TWO, THREE = map(read_audio, recordings("medium"))


def batch_of(*waveforms):
    """The padding is NaN, so that any use of it shows."""
    rows = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, waveforms)), True, float("nan"))
    return rows, torch.tensor(list(map(len, waveforms)))


@pytest.mark.parametrize("name", COVERED)
@pytest.mark.parametrize("speaker", [None, "large"])
def test_a_batch_equals_invert_whatever_its_companions(name, speaker):
    model = in_short_windows(name)
    long = np.concatenate([ONE, np.zeros(12000, np.float32), TWO])
    waveforms = [0.01 * ONE + 0.02, long, TWO[8000:8400], np.zeros(3000, np.float32), np.rint(THREE * 32767)]
    values, frames = model.to_module(speaker=speaker)(*batch_of(*waveforms))
    for waveform, found, count in zip(waveforms, values, frames, strict=True):
        expected = model.invert(waveform, 16000, speaker=speaker).values
        assert count == len(expected) and not found[count:].any()
        np.testing.assert_allclose(found[:count], expected, atol=0.01)


@pytest.mark.parametrize("name", ["tcn", "ensemble", "causal", "encoder"])
def test_the_gradient_is_the_slope_of_invert(name):
    """Along a change of level and spectrum that differs over time, which the level and CMVN partly undo."""
    model = in_short_windows(name)
    speech = np.concatenate([ONE, TWO]) + 1e-3 * np.random.default_rng(0).standard_normal(len(ONE) + len(TWO), "f")
    direction = (speech + np.roll(speech, 1)) * np.linspace(0, 1, len(speech), dtype=np.float32)
    waveforms, lengths = batch_of(speech, THREE)
    values, _ = model.to_module()(waveforms.requires_grad_(), lengths)
    step = 1e-3
    above, below = (model.invert(speech + sign * step * direction, 16000).values for sign in (1, -1))
    slopes = torch.tensor((above - below) / (2 * step))
    (values[0] * slopes).sum().backward()
    assert waveforms.grad[0].numpy() @ direction == pytest.approx(slopes.square().sum().item(), rel=0.02)
    assert waveforms.grad.isfinite().all() and not waveforms.grad[1].any()


def test_it_stays_frozen_and_deterministic_in_a_parent_that_trains():
    module = tiny_model("ensemble").to_module(speaker="small")
    before = module(*batch_of(ONE))[0]
    parent = torch.nn.ModuleList([module]).train()
    assert not any(parameter.requires_grad for parameter in parent.parameters())
    assert torch.equal(module(*batch_of(ONE))[0], before)
    module.requires_grad_()(*batch_of(ONE))[0].sum().backward()
    assert module.network.first.input.weight.grad.any()


def test_autocast_takes_effect_and_changes_little():
    module = tiny_model("ensemble").to_module()
    with torch.autocast("cpu"):
        mixed = module(*batch_of(ONE, TWO))[0]
    assert 1e-3 < (mixed - module(*batch_of(ONE, TWO))[0]).abs().mean() < 0.05


@pytest.mark.parametrize("name", ["ensemble", "causal", "encoder", "wavlm"])
def test_it_is_saved_whole(name, tmp_path):
    module = tiny_model(name).to_module(speaker="small")
    torch.save(module, tmp_path / "module.pt")
    copy = torch.load(tmp_path / "module.pt", weights_only=False)
    assert torch.equal(copy(*batch_of(ONE))[0], module(*batch_of(ONE))[0])


def test_it_runs_in_a_spawned_worker():
    module, takes = tiny_model().to_module(), [torch.tensor(ONE)[None]]
    loader = torch.utils.data.DataLoader(takes, None, collate_fn=module, num_workers=1, multiprocessing_context="spawn")
    ((values, _),) = loader
    torch.testing.assert_close(values, module(*takes)[0])


def test_it_is_compiled_once_for_all_lengths():
    module, graphs = tiny_model("blstm").to_module(), []
    compiled = torch.compile(module, backend=lambda graph, _: graphs.append(graph) or graph, dynamic=True)
    compiled(*batch_of(THREE))
    count = len(graphs)
    torch.testing.assert_close(compiled(*batch_of(ONE, TWO)), module(*batch_of(ONE, TWO)), atol=1e-3, rtol=0)
    assert len(graphs) == count > 0


def test_a_channel_that_was_never_measured_spoils_no_gradient():
    lacking = Mouth(np.array([0, 0, 0, np.nan]), np.array([1, 1, 1, np.nan]))
    module = replace(tiny_model(), mouths={"small": lacking}).to_module(mouth="small")
    waveforms = torch.tensor(ONE)[None].requires_grad_()
    values = module(waveforms)[0]
    values[..., :3].sum().backward()
    assert values[..., 3].isnan().all() and waveforms.grad.isfinite().all()


@pytest.mark.parametrize("name", COVERED)
def test_every_tensor_follows_it_to_another_device(name):
    """`meta` holds no numbers, but like a GPU it refuses to add a tensor that was left on the CPU."""
    module = in_short_windows(name).to_module(speaker="small").to("meta")
    values, frames = module(*batch_of(ONE[:26000], THREE[:800]))
    assert values.is_meta and frames.is_meta and values.shape == (2, (len(ONE[:26000]) - 240) // 160, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([torch.ones(800)], r"waveform\[None\]"),
        ([torch.ones(1, 800, dtype=torch.int16)], "floats"),
        ([torch.ones(2, 800), [800]], "2 whole numbers"),
        ([torch.ones(2, 800), torch.tensor([1.0, 0.5])], "whole numbers of samples"),
        ([torch.ones(1, 800), [801]], "at most 800"),
        ([torch.ones(2, 800), [800, 399]], r"waveforms\[1\].*25 ms"),
        ([torch.full((1, 800), torch.nan)], r"waveforms\[0\]"),
    ],
)
def test_a_wrong_batch_gets_one_line(arguments, message):
    with pytest.raises(AaitkError, match=message):
        tiny_model().to_module()(*arguments)


@pytest.mark.parametrize("name", ["mdn", "phones"])
def test_other_models_are_refused(name):
    with pytest.raises(AaitkError, match="audio alone"):
        tiny_model(name).to_module()


def test_the_manuals_example_learns(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    (code,) = (each for each in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "backward()" in each)
    monkeypatch.chdir(tmp_path)
    save_tiny_model(tmp_path).rename("general")
    Path("take.wav").write_bytes(recordings("medium")[0].read_bytes())
    losses = []
    torch.manual_seed(0)
    exec(code, {"print": lambda step, loss: losses.append(loss)})
    assert losses[-1] < 0.5 * losses[0]
