"""Models that run as graphs: 8 bits by one flag, the cache that keeps them, and their threads."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import in_short_windows, recordings, save_tiny_model, tiny_model

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError
from aaitk.inference.graphs import thread_limit
from aaitk.inference.model import Request, TrainedModel
from aaitk.io import derived

TAKES = recordings("medium", 4)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AAITK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def causal_values(**changes):
    """By a model that has not run yet."""
    return replace(tiny_model("causal"), **changes).invert(TAKES[0]).values


def test_general_takes_8_bits_by_default_and_then_needs_no_torch(ready, folder, monkeypatch):
    monkeypatch.setattr("aaitk.nn.export_weights.SMALLEST_QUANTISED", 8)
    in_short_windows("encoder").save(path := ready / "general.safetensors")
    exact = aaitk.load("general", int8=False).invert(TAKES[0]).values
    assert not folder.exists()
    with torch.inference_mode(), torch.autocast("cpu"):
        rounded = (model := TrainedModel.of(aaitk.load("general"))).invert(TAKES[0]).values
    assert 1e-3 < (rounded - exact).std() < 0.25 * exact.std(axis=0).mean()  # narrow random layers round badly
    for workers in (1, 3):
        model.runner.workers = model.runner.queued = workers
        assert np.array_equal(model.invert_many(TAKES[::-1])[-1].values, rounded)

    script = "import sys, aaitk.__main__ as m; print(m.main(), {'torch', 'onnx'} & sys.modules.keys())"
    words = [sys.executable, "-c", script, "invert", path, TAKES[0], "--int8", "--out", "out", "--format", "npz"]
    assert subprocess.run(words, capture_output=True, text=True).stdout == "0 set()\n"
    assert np.array_equal(np.load(f"out/{TAKES[0].stem}.npz")["values"], rounded)


def test_an_outline_takes_any_weights_and_is_dropped_when_the_network_changes(folder):
    model, audio = tiny_model("encoder"), Audio.from_samples(read_audio(TAKES[0]))
    freed, halved = model.freed_of_torch(), {name: values / 2 for name, values in model.weights.items()}
    found, expected = (replace(each, weights=halved).invert(TAKES[0]).values for each in (freed, model))
    np.testing.assert_allclose(found, expected, atol=0.001)
    np.testing.assert_allclose(freed.encoder_mean(audio), model.encoder_mean(audio), atol=0.001)
    assert not freed.with_card(scores={}).needs_torch and freed.with_card(speakers=("anna",)).needs_torch


def test_other_models_keep_full_precision_and_8_bits_are_refused_where_they_cannot_be(tmp_path, monkeypatch):
    assert not aaitk.load(path := save_tiny_model(tmp_path, "encoder")).int8 and not aaitk.load("mini").int8
    with pytest.raises(AaitkError, match="more than audio alone"):
        aaitk.load(save_tiny_model(tmp_path, "phones"), int8=True)
    with pytest.raises(AaitkError, match="precision is fixed"):
        aaitk.load(Path(__file__).parents[1] / "format_1" / "blstm.onnx", int8=True)
    monkeypatch.setattr("aaitk.inference.model_file.checked_device", str)
    assert not aaitk.load("general", "cuda").int8
    with pytest.raises(AaitkError, match="CPU only"):
        aaitk.load(path, "cuda", int8=True)


def test_a_damaged_graph_is_made_again_and_other_weights_get_their_own(folder):
    expected, (kept,) = causal_values(), folder.iterdir()
    whole = kept.read_bytes()
    for damaged in (b"", whole[:-100], whole[:5000] + bytes(64) + whole[5064:]):
        kept.write_bytes(damaged)
        assert np.array_equal(causal_values(), expected) and kept.read_bytes() == whole
    weights = tiny_model("causal").weights
    assert (causal_values(weights=weights | {"members.0.read_out.bias": np.full(4, 9, "f4")}) > expected).all()


def test_a_cache_that_cannot_be_written_costs_only_time(folder, caplog):
    folder.write_text("a file in the folder's place")
    assert np.isfinite(causal_values()).all() and "set AAITK_CACHE" in caplog.text


def test_a_user_with_no_home_gets_no_folder_called_tilde(tmp_path, monkeypatch, caplog):
    for name in ("AAITK_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # as in a container that runs under a bare number
    monkeypatch.chdir(tmp_path)
    assert derived.cached("a.onnx", lambda: b"graph", bool) == b"graph"
    assert not (tmp_path / "~").exists() and "set AAITK_CACHE" in caplog.text


def test_the_cache_drops_only_its_own_files_that_were_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr(derived, "CACHE_BYTES", 250)
    folder.mkdir()
    (folder / "mine.onnx").write_bytes(bytes(1000))
    for age, name in enumerate("ba"):
        derived.cached(f"{name}.onnx", lambda: bytes(100), bool)
        os.utime(folder / f"aaitk-{name}.onnx", (9 - age, 9 - age))
    assert derived.cached("a.onnx", pytest.fail, bool) == bytes(100)
    derived.cached("c.onnx", lambda: bytes(100), bool)
    assert sorted(path.name for path in folder.iterdir()) == ["aaitk-a.onnx", "aaitk-c.onnx", "mine.onnx"]


def test_workers_read_an_endless_supply_only_a_little_ahead():
    model, second, opened = tiny_model("causal").with_card(), read_audio(TAKES[0])[:16240], []
    model.runner.workers, model.runner.queued = 3, 12

    def request_of(number):
        opened.append(number)
        return Request(Audio.from_samples(second))

    assert [number for number, _ in islice(model.invert_each(count(), request_of), 20)] == list(range(20))
    assert len(opened) <= 20 + 12
    assert np.array_equal(pickle.loads(pickle.dumps(model)).invert(TAKES[0]).values, model.invert(TAKES[0]).values)


@pytest.mark.parametrize(("variable", "cores", "expected"), [("1", 6, 1), ("4,2", 6, 4), ("16", 3, 3), ("", 3, 3)])
def test_threads_keep_within_the_users_limits(monkeypatch, variable, cores, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("aaitk.inference.graphs.usable_cores", lambda: cores)
    assert thread_limit() == expected


def test_onnx_runtime_keeps_no_record_of_its_use_and_the_environment_is_unchanged(tmp_path):
    script = "import os, aaitk; aaitk.Stream(aaitk.load('mini')); print(*os.environ)"
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    done = subprocess.run([sys.executable, "-c", script], env=kept | {"HOME": str(tmp_path)}, capture_output=True)
    assert done.returncode == 0 and b"ORT_DISABLE" not in done.stdout and not list(tmp_path.iterdir())
