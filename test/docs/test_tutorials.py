"""Follows each tutorial in an empty folder. `mini` stands in for `general`, and every network is a tiny one."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from recipe_runs import DEMO, REPOSITORY, TINY

import aaitk
from aaitk.inference.lookup import READY_FOLDER

TOOL = runpy.run_path(str(REPOSITORY / "tools" / "make_manual_pictures.py"))
TINY_RUN = rf"for conf in demo light; do cp {shlex.quote(str(TINY))} \1/conf/$conf.yaml; done; \g<0> --nj 1 --threads 1"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Returns all that was printed. The current directory is then the reader's."""
    (tmp_path / "tools").symlink_to(REPOSITORY / "tools")
    (tmp_path / "practice").mkdir()
    shutil.copy(READY_FOLDER / "mini.safetensors", tmp_path / "practice" / "general")
    monkeypatch.chdir(tmp_path / "practice")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(tutorial):
        script = re.sub(r"(?m)^(\w+)/run\.sh", TINY_RUN, TOOL["script_of"](tutorial))
        done = subprocess.run(["bash", "-ec", f"exec 2>&1\n{script}"], cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        assert done.returncode == 0, done.stdout
        assert all(Path(picture).stat().st_size for picture in TOOL["PICTURES"][tutorial].values())
        return done.stdout

    return run


def shown_in(tutorial):
    return re.search(r"(?s)```text\n(.*?)```", (TOOL["TUTORIALS"] / f"{tutorial}.md").read_text("utf-8"))[1]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_from_recordings_to_a_plot(follow):
    follow("recordings")
    tokens = pd.read_csv("tokens.csv")
    assert tokens.groupby("talker").file.nunique().to_dict() == {"large": 10, "medium": 10, "small": 10}
    means = tokens.groupby("label").mean(numeric_only=True)
    assert means.TB_y_at50["IY"] > means.TB_y_at50["AA"] + 5 and means.LA_at50["B"] < means.LA_at50["AA"] - 5
    assert len(list(Path("check").glob("*.TextGrid"))) == 30 and Path("take.html").stat().st_size
    assert "TT_y" in aaitk.read_ema("movements/small_002.csv").channels


def test_from_raw_sweeps_to_measures_and_a_model(follow):
    said = follow("ema-lab")
    assert said.count(shown_in("ema-lab")) == 2 and "SYNTHETIC data, seen speakers, unseen texts" in said

    for cleaned, original, is_rebuilt in (("S1-0005", "medium/medium_005", 0), ("S2-0029", "small/small_029", 1)):
        found, truth = pd.read_csv(f"clean/{cleaned}.csv"), aaitk.read_ema(DEMO / "corpus" / f"{original}.csv")
        errors = [np.interp(truth.times, found.time_s, found[name]) - truth[name] for name in truth.channels]
        assert np.sqrt(np.mean(np.square(errors), axis=1)).max() < (1.5 if is_rebuilt else 0.2)
        assert set(found.TT_rebuilt) == {is_rebuilt}
    gestures = pd.read_csv("gestures.csv")
    assert set(gestures.file[gestures.gesture_rebuilt == 1]) == {"S2-0028", "S2-0029", "S2-0030"}
    assert "TT_y" in aaitk.read_ema("predicted/0008.csv").channels


def test_from_a_recipe_to_an_experiment(follow):
    said = follow("experiment")
    assert yaml.safe_load(Path("study/exp/velocity/config.yaml").read_text())["loss"]["type"] == "velocity"
    scores = [json.loads(Path(f"study/exp/{name}/scores.json").read_text())["sets"] for name in ("demo", "velocity")]
    assert scores[0]["test"]["strict"]["pcc"] != scores[1]["test"]["strict"]["pcc"] > 0.5
    assert "study/exp/velocity/tensorboard" in said.partition("Processing event files")[2]
    assert json.loads(Path("mini.json").read_text())["rmse"] is None and re.search(r"(?m)^\| mini\.json ", said)
    assert aaitk.load("velocity.onnx").speakers and "our-lab/velocity" in Path("preview/README.md").read_text("utf-8")
    for place in re.findall(r"`((?:data|exp)/\S+)`", (TOOL["TUTORIALS"] / "experiment.md").read_text("utf-8")):
        assert Path("study", place).exists()
