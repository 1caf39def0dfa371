import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from tiny_models import in_short_windows, recordings, save_tiny_model, tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError, SomeFailed
from aaitk.inference import runners
from aaitk.inference.model import Request, TrainedModel
from aaitk.inference.runners import SORTED_BATCHES

TAKES = recordings("medium", 4)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(runners, "BATCH_FRAMES", 400)


@pytest.mark.parametrize("name", ["tcn", "blstm", "rnn", "mdn", "ensemble", "causal", "encoder"])
def test_many_equal_one_by_one_in_order(name, small_batches):
    speech, model = np.concatenate(list(map(read_audio, TAKES))), in_short_windows(name)
    waveforms = [speech[:length] for length in np.random.default_rng(0).integers(400, 60000, 14)]
    for waveform, found in zip(waveforms, model.invert_many(iter(waveforms), 16000, speaker="small"), strict=True):
        expected = model.invert(waveform, 16000, speaker="small")
        np.testing.assert_allclose(found.values, expected.values, atol=1e-3)
        assert (found.deviations is None) == (expected.deviations is None) and found.sources == expected.sources


def test_an_endless_supply_is_batched_and_read_only_a_little_ahead(small_batches):
    model, second, opened, sizes = tiny_model("blstm").with_card(), read_audio(TAKES[0])[:16240], [], []
    model.runner.network.register_forward_pre_hook(lambda _, given: sizes.append(given[1].lengths))

    def request_of(number):
        opened.append(number)
        return Request(Audio.from_samples(second))

    assert [number for number, _ in islice(model.invert_each(count(), request_of), 20)] == list(range(20))
    assert len(opened) <= 20 + 4 * SORTED_BATCHES + 1 and set(sizes) == {(100,) * 4}


@pytest.mark.parametrize("name", ["tcn", "encoder", "mdn"])
@pytest.mark.parametrize("start", [0, 1.0, 2.3, 3.37])
def test_parts_of_a_recording_get_the_values_that_the_whole_gives(name, start):
    model, audio = in_short_windows(name), Audio.from_samples(np.concatenate(list(map(read_audio, TAKES))))
    whole, part = (model.invert_request(Request(audio, parts=parts)) for parts in ((), [slice(start, start + 0.4)]))
    inside = np.abs(whole.times - start - 0.2) < 0.21
    np.testing.assert_array_equal(part.values[inside], whole.values[inside])
    assert np.isnan(part.values[-100:]).all() == (name != "mdn")


def test_bad_recordings_are_named_and_the_rest_finished(tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    model = tiny_model("blstm")
    with pytest.raises(SomeFailed, match=r"2 of 4 .*bad\.wav.*absent\.wav") as caught:
        model.invert_many([tmp_path / "bad.wav", TAKES[0], tmp_path / "absent.wav", TAKES[1]])
    assert [isinstance(each, AaitkError) for each in caught.value.results] == [True, False, True, False]
    np.testing.assert_allclose(caught.value.results[3].values, model.invert(TAKES[1]).values, atol=1e-3)
    with pytest.raises(AaitkError, match=r"recordings\[1\]: .*25 ms"):
        model.invert_many([np.ones(800), np.ones(80)], 16000)
    with pytest.raises(AaitkError, match=r"^the model has no speaker 'nobody'"):
        model.invert_many(TAKES, speaker="nobody")
    assert model.invert_many([]) == [] and len(model.invert_many(TAKES[0])) == 1


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "cannot run on cuda:99"), ("gpu", "choose cpu, cuda")])
@pytest.mark.parametrize(
    "command", ["invert MODEL TAKE --out out", "view TAKE --model MODEL --out a.html", "adapt MODEL data --out b"]
)
def test_an_absent_device_gets_one_line(tmp_path, monkeypatch, capsys, command, device, message):
    monkeypatch.chdir(tmp_path)
    words = {"MODEL": str(save_tiny_model(tmp_path)), "TAKE": str(TAKES[0])}
    assert main([*(words.get(word, word) for word in command.split()), "--device", device]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and [path.name for path in tmp_path.iterdir()] == ["tcn.safetensors"]


@pytest.mark.parametrize("name", ["tcn", "ensemble", "causal", "encoder"])
def test_a_whole_batch_runs_on_the_chosen_device(tmp_path, monkeypatch, name):
    """`meta` stands in for a GPU. It holds no numbers, so the run ends where they are fetched."""
    monkeypatch.setattr("aaitk.inference.model_file.checked_device", str)
    model, outputs = TrainedModel.load(save_tiny_model(tmp_path, name), device="meta"), []
    model.runner.network.register_forward_hook(lambda _, given, output: outputs.append((given[1], output)))
    with pytest.raises(NotImplementedError, match="copy out of meta"):
        model.invert_many([np.ones(800), np.ones(1600)], 16000)
    ((layout, output),) = outputs
    assert layout.lengths == (8, 3) and output["trajectories"].is_meta and model.to_module().mean.is_meta


def test_a_gpu_whose_driver_is_too_old_gets_one_line(monkeypatch):
    for name, value in (
        ("cuda.device_count", lambda: 1),
        ("cuda.is_available", lambda: False),
        ("version.cuda", "13.0"),
    ):
        monkeypatch.setattr(f"torch.{name}", value)
    with pytest.raises(AaitkError, match=r"finds 0 cuda devices.*update the driver for CUDA 13\.0"):
        aaitk.load("mini", "cuda")


def test_apples_gpu_out_of_memory_gets_one_line():
    def fail(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9.06 GB, other allocations: 384.00 KB)")

    (model := tiny_model().with_card()).runner.network.register_forward_pre_hook(fail)
    with pytest.raises(AaitkError, match="is out of memory; free some"):
        model.invert(TAKES[0])


def test_an_export_refuses_a_gpu():
    with pytest.raises(AaitkError, match="CPU only"):
        aaitk.load(Path(__file__).parents[1] / "format_1" / "blstm.onnx", device="cuda")


def test_importing_the_package_loads_nothing_until_a_name_is_used():
    code = """import sys, aaitk
assert "numpy" not in sys.modules and aaitk.__version__ and not hasattr(aaitk, "nothing")
assert all(getattr(aaitk, name).__doc__ for name in aaitk.__all__) and not {"torch", "pandas"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
