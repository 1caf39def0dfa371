"""The models that ship. `general` fetches Whisper-base on first use."""

import subprocess
import sys

import numpy as np
import pytest

import aaitk
from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.streaming import Stream
from aaitk.report.model_summary import accuracy_of

SENSORS = [f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL") for axis in "xy"]


@pytest.mark.parametrize("name", READY)
def test_info_says_what_a_ready_model_is_and_the_docs_give_the_same_accuracy(name, repository, capsys):
    assert main(["info", name]) == 0
    said, page = capsys.readouterr().out, (repository / "docs" / "results.md").read_text("utf-8")
    assert "from no measurement" in said
    stem, labs = accuracy_of(find_model(name))
    for each in (stem, labs):
        assert f"{each['recordings']} recordings" in said
        assert f"{each['pcc']:.3f}" in said
        assert f"{each['pcc']:.3f}" in page


@pytest.mark.parametrize("name", READY)
def test_the_recorded_accuracy_is_that_of_the_shipped_weights(name, real_data):
    model, pccs = aaitk.load(name), []
    for path in sorted((real_data / "other_labs").glob("*.csv")):
        truth, result = np.genfromtxt(path, delimiter=",", names=True), model.invert(path.with_suffix(".flac"))
        own = []
        for channel in set(SENSORS) & set(truth.dtype.names):
            measured = np.interp(result.times, truth["time_s"], truth[channel], right=np.nan)
            known = np.isfinite(measured)
            own.append(np.corrcoef(measured[known], result[channel][known])[0, 1])
        pccs.append(np.mean(own))
    assert np.mean(pccs) == pytest.approx(accuracy_of(find_model(name))[1]["pcc"], abs=0.003)


@pytest.mark.parametrize("name", READY)
def test_isolated_vowels_lie_far_apart_and_repeated_stops_close(name, real_data, repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "tools")
    from evaluate_ready import syllables, vowels

    model = aaitk.load(name)
    assert (np.array([mm for _, mm in vowels(model, real_data / "vowels")])[:3] > [11, 7, 6]).all()
    assert max(mm for _, mm in syllables(model, real_data / "syllables")) < 4.5


def test_mini_is_small_and_streams_within_60_ms(demo_corpus):
    assert find_model("mini").stat().st_size < 3e6
    model, samples = aaitk.load("mini"), read_audio(demo_corpus / "medium" / "medium_003.flac")
    assert Stream(model, rate=44100).look_ahead <= 0.06
    stream = Stream(model)
    live = [*(stream.push(chunk).values for chunk in np.array_split(samples, 50)), stream.finish().values]
    np.testing.assert_allclose(np.concatenate(live), model.invert(samples, 16000).values, atol=0.001)


def test_mini_needs_neither_torch_nor_the_hub(demo_corpus, tmp_path):
    take = demo_corpus / "medium" / "medium_003.flac"
    script = "import sys, aaitk.__main__ as m; print(m.main(), {'torch', 'huggingface_hub'} & sys.modules.keys())"
    for words in (["invert", "mini", take, "--out", "out"], ["view", take, "--model", "mini", "--out", "take.html"]):
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, cwd=tmp_path)
        assert done.stdout == "0 set()\n", done.stderr
