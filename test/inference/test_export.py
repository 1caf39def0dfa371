import os
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import onnx
import pytest
from recipe_runs import finished_demo
from tiny_models import SYSTEMS, recordings, save_tiny_model, tiny_model
from torch import nn

from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.inference.model_file import export_model
from aaitk.io.trajectory_files import read_csv

SPEECH = np.concatenate(list(map(read_audio, recordings("medium", 5))))


@pytest.fixture(scope="module")
def export_of(tmp_path_factory):
    """The file of a tiny model. Exporting takes seconds, so each is made once."""

    @cache
    def export(name):
        path = tmp_path_factory.mktemp(name) / "model.onnx"
        export_model(tiny_model(name), path)
        return path

    return export


# `ensemble` holds the layers of `tcn` and `blstm`, and `hierarchical` those of `rnn`.
@pytest.mark.parametrize("name", sorted(SYSTEMS.keys() - {"phones", "gvp", "tcn", "blstm", "rnn"}))
def test_an_exported_model_matches_torch_at_any_length(export_of, name):
    model, exported = tiny_model(name), TrainedModel.load(export_of(name))
    assert exported.card == model.card
    inputs = [each.name for each in onnx.load(export_of(name)).graph.input]
    assert inputs == ["features", "speakers"][: 1 + model.card.system.network.speaker_input]
    for samples, talker in [(SPEECH, "large"), (SPEECH[:20000], None), (SPEECH[8000:8400], "small")]:
        expected, found = model.invert(samples, 16000, speaker=talker), exported.invert(samples, 16000, speaker=talker)
        np.testing.assert_allclose(
            found.columns(found.deviations is not None)[1],
            expected.columns(expected.deviations is not None)[1],
            atol=0.001,
        )
    assert model.invert(SPEECH, 16000).values.std(axis=0).min() > 0.05


@pytest.mark.parametrize("name", ["blstm", "encoder"])
def test_int8_stays_close(tmp_path, monkeypatch, name):
    monkeypatch.setattr("aaitk.nn.export_weights.SMALLEST_QUANTISED", 8)
    path = tmp_path / "model.onnx"
    assert main(["export", str(save_tiny_model(tmp_path, name)), str(path), "--int8"]) == 0
    assert any(weight.data_type == onnx.TensorProto.INT8 for weight in onnx.load(path).graph.initializer)
    exact, rounded = tiny_model(name).invert(SPEECH, 16000).values, TrainedModel.load(path).invert(SPEECH, 16000).values
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(exact.T, rounded.T, strict=True)) > 0.98


def test_int8_costs_a_trained_model_almost_no_correlation(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("aaitk.nn.export_weights.SMALLEST_QUANTISED", 16)
    model = TrainedModel.load(finished_demo(tmp_path_factory).work_dir / "exp" / "tiny" / "model.safetensors")
    export_model(model, tmp_path / "model.onnx", int8=True)

    def correlations(model, take):
        result, (times, measured, names) = model.invert(read_audio(take), 16000), read_csv(take.with_suffix(".csv"))
        at_frames = (np.interp(result.times, times, channel) for channel in measured.T)
        return [np.corrcoef(result[name], truth)[0, 1] for name, truth in zip(names, at_frames, strict=True)]

    exact, rounded = (
        np.mean([correlations(each, take) for take in recordings("medium", 10)])
        for each in (model, TrainedModel.load(tmp_path / "model.onnx"))
    )
    assert 0 < abs(exact - rounded) < 0.005


def test_a_folder_is_inverted_on_two_threads_without_the_heavy_libraries(tmp_path, export_of):
    heavy = "{'torch', 'transformers', 'scipy', 'tqdm', 'onnx', 'kaldiio', 'aaitk.align.aligner'}"
    script = f"import sys; from aaitk.__main__ import main; print(main(), {heavy} & sys.modules.keys())"
    first, *others = takes = recordings("medium")
    arguments = ["invert", export_of("encoder"), first, tmp_path / "lost.wav", *others, "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
    )
    assert done.stdout == "1 set()\n"
    assert "lost.wav" in done.stderr
    for take in takes:
        expected = tiny_model("encoder").invert(read_audio(take), 16000).values
        np.testing.assert_allclose(read_csv(tmp_path / f"{take.stem}.csv")[1], expected, atol=0.001)


def test_an_export_with_any_4_kb_zeroed_is_refused(tmp_path, export_of):
    path = tmp_path / "model.onnx"
    shutil.copy(export_of("causal"), path)
    onnx.checker.check_model(path)
    assert [entry.key for entry in onnx.load(path).metadata_props] == ["aaitk", "aaitk_checksum"]
    whole = path.read_bytes()
    for first in (*range(0, len(whole) - 4096, 4096), len(whole) - 4096):
        path.write_bytes(whole[:first] + bytes(4096) + whole[first + 4096 :])
        with pytest.raises(AaitkError, match="damaged"):
            TrainedModel.load(path)


class Recurrent(nn.Module):
    """As a plug-in would use torch's own layers, with and without a batch axis."""

    def __init__(self, in_dim, width):
        super().__init__()
        self.gru = nn.GRU(in_dim, 3, num_layers=2, bidirectional=True)
        self.lstm = nn.LSTM(6, width, batch_first=True, bias=False)

    def forward(self, x, layout=None):
        x, last = self.gru(x)
        y, (_, cell) = self.lstm((x + last[2:].flatten())[None])
        return y[0] + cell[0]


def test_a_core_with_torchs_gru_and_lstm_is_exported(tmp_path, monkeypatch):
    monkeypatch.setattr("aaitk.nn.cores.blstm.Blstm", lambda in_dim, cells, layers: Recurrent(in_dim, 2 * cells))
    model = tiny_model.__wrapped__("blstm")  # not the cached one
    export_model(model, tmp_path / "model.onnx")
    assert "GRU" in {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    found = TrainedModel.load(tmp_path / "model.onnx").invert(SPEECH, 16000).values
    np.testing.assert_allclose(found, model.invert(SPEECH, 16000).values, atol=0.001)


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda x: x * 2 if x.shape[0] > 100 else x, "is wrong on audio of another length"),
        (lambda x: x * 2 if x.sum() > 0 else x, "cannot be exported"),
    ],
)
def test_a_core_that_the_graph_cannot_follow_is_not_exported(tmp_path, monkeypatch, capfd, forward, cause):
    monkeypatch.setattr("aaitk.nn.cores.dense.DenseStack.forward", lambda self, x, layout=None: forward(x))
    with pytest.raises(AaitkError, match=cause):
        export_model(tiny_model("dnn"), tmp_path / "model.onnx")
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_or_loaded_is_explained(tmp_path, export_of):
    path = tmp_path / "model.onnx"
    with pytest.raises(AaitkError, match="audio alone"):
        export_model(tiny_model("phones"), path)
    with pytest.raises(AaitkError, match=r"must end in \.onnx"):
        export_model(tiny_model(), tmp_path / "model.safetensors")
    with pytest.raises(AaitkError, match="no model file"):
        TrainedModel.load(path)
    shutil.copy(export_of("dnn"), path)
    with pytest.raises(AaitkError, match="already exported"):
        export_model(TrainedModel.load(path), tmp_path / "again.onnx")
    foreign = onnx.load(path)
    foreign.ClearField("metadata_props")
    for content in (path.read_bytes()[:3000], foreign.SerializeToString()):
        path.write_bytes(content)
        with pytest.raises(AaitkError, match="damaged, or is not from"):
            TrainedModel.load(path)
