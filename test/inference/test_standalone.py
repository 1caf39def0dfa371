import os
import re
import shutil
import threading
from dataclasses import replace
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile
from tiny_models import in_short_windows, recordings, save_tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.inference.standalone import standalone_graph
from aaitk.io.onnx_graph import open_session

SPEECH = np.concatenate(list(map(read_audio, recordings("medium"))))


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    @cache
    def export(name):
        path = tmp_path_factory.mktemp(name) / f"{name}.onnx"
        assert main(["export", name, str(path), "--standalone"]) == 0
        return path

    return export


def example(repository, language):
    return re.search(rf"```{language}\n(.*?)```", (repository / "docs" / "sharing.md").read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("name", ["mini", "general"])
def test_a_ready_model_agrees_with_invert_at_any_length_and_gain(standalone, real_data, name):
    speech = np.concatenate(list(map(read_audio, sorted((real_data / "stem_e2va" / "wavfiles").iterdir())[:50])))
    session, model = open_session(standalone(name).read_bytes()), aaitk.load(name)
    for seconds, gain in [(0.025, 1), (1, 1), (1, 0.03), (15, 1), (15, 0.03), (120, 0.03)]:
        samples = gain * speech[: int(16000 * seconds)]
        (found,), expected = session.run(["millimetres"], {"samples": samples}), model.invert(samples, 16000).values
        assert found.shape == expected.shape and np.abs(found - expected).mean() < 0.15  # invert may use 8 bits


def test_a_model_on_mfccs_enrols_its_talker():
    model = in_short_windows("tcn")
    features = model.card.system.features.model_copy(update={"vtln": False})
    model = replace(model, front_end=replace(model.front_end, settings=features, mixture=None))
    model = model.with_card(system=model.card.system.model_copy(update={"features": features}))
    (found,) = open_session(standalone_graph(model, False, None, "large")).run(None, {"samples": 0.1 * SPEECH + 0.01})
    assert np.abs(found - model.invert(SPEECH, 16000, mouth="large").values).mean() < 0.05


def test_the_manuals_example_runs(standalone, repository, monkeypatch):
    monkeypatch.chdir(standalone("mini").parent)
    soundfile.write("take.wav", SPEECH, 16000)
    exec(example(repository, "python"), names := {})
    expected = aaitk.load("mini").invert("take.wav")
    assert tuple(names["channels"]) == expected.channels
    assert np.abs(names["millimetres"] - expected.values).mean() < 0.01
    assert str(repository).encode() not in Path("mini.onnx").read_bytes()


@pytest.mark.skipif("AAITK_ONNXRUNTIME_WEB" not in os.environ, reason="AAITK_ONNXRUNTIME_WEB does not name its dist/")
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_mini_runs_in_a_browser(standalone, repository, browser):
    folder = standalone("mini").parent
    for name in ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"):
        shutil.copy(Path(os.environ["AAITK_ONNXRUNTIME_WEB"], name), folder)
    (folder / "index.html").write_text('<link rel="icon" href="data:,"><script src="ort.wasm.min.js"></script>')
    SPEECH.tofile(folder / "samples")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        browser.open(f"http://127.0.0.1:{server.server_port}/")
        load = "const samples = new Float32Array(await (await fetch('samples')).arrayBuffer());"
        found = browser.value(f"(async () => {{ {load} {example(repository, 'js')} return [...millimetres.data] }})()")
        server.shutdown()
    assert np.abs(found - aaitk.load("mini").invert(SPEECH, 16000).values.ravel()).mean() < 0.01


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tcn", ["--standalone"], "with --speaker"),
        ("mdn", ["--standalone"], "mdn"),
        ("tcn", ["--mouth=small"], "add --st"),
    ],
)
def test_what_cannot_be_done_gets_one_line(tmp_path, capsys, name, options, message):
    assert main(["export", str(save_tiny_model(tmp_path, name)), str(tmp_path / "a.onnx"), *options]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "a.onnx").exists()
