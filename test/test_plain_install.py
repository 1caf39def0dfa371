"""The libraries of every extra are hidden from a Python of its own, as after `pip install .`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_models import CORPUS, recordings, save_tiny_model, transcript

from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import TrainedModel

WITHOUT_EXTRAS = """
import contextlib, io, json, sys

from aaitk.errors import EXTRAS

sys.modules.update(dict.fromkeys([*sum(EXTRAS.values(), ()), "pandas", "urllib3"]))
import aaitk
from aaitk.__main__ import main

outcomes = {}
try:
    aaitk.load("mini").to_module()
except aaitk.AaitkError as error:
    outcomes["to_module"] = 1, str(error)
for command in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        outcomes[command] = main(command.split()), said.getvalue()
with open("outcomes.json", "w") as file:
    json.dump(outcomes, file)
"""
WORKING = [
    "info general",
    "invert mini speech --out out --table frames.csv",
    "invert blstm.onnx speech --out exported",
    "view speech/take.flac --model mini --out take.html",
    "align speech --lexicon lexicon.txt --keep-doubtful",
    "measure speech --model mini --out tokens.csv",
    "convert ema/take.csv take.ssff",
    "clean ema cleaned",
    "score mini ema",
    "stream mini",
]
REFUSED = {
    "invert tcn.safetensors speech --out own": "train",
    "invert mini speech --out gpu --device cuda": "train",
    "adapt mini ema --out adapted.safetensors": "train",
    "export mini mini.onnx": "train",
    "stage check": "train",
    "invert mini speech --out arks --format ark": "kaldi",
    "invert mini speech --table frames.parquet": "tables",
    "measure speech --model mini --out tokens.parquet": "tables",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, (take,) = tmp_path_factory.mktemp("plain"), recordings("medium", 1)
    for kind in ("speech", "ema"):
        (folder / kind).mkdir()
        shutil.copy(take, folder / kind / "take.flac")
    shutil.copy(take.with_suffix(".csv"), folder / "ema" / "take.csv")
    (folder / "speech" / "take.txt").write_text(transcript(take))
    shutil.copy(CORPUS / "lexicon.txt", folder)
    shutil.copy(Path(__file__).parent / "format_1" / "blstm.onnx", folder)
    save_tiny_model(folder)
    words = [sys.executable, "-c", WITHOUT_EXTRAS, *WORKING, *REFUSED]
    done = subprocess.run(words, cwd=folder, input=bytes(8000), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize("command", WORKING)
def test_the_commands_for_speech_and_ema_need_no_extra(outcomes, command):
    code, said = outcomes[command]
    assert code == 0, said


@pytest.mark.parametrize(("command", "extra"), [*REFUSED.items(), ("to_module", "train")])
def test_the_rest_give_the_command_that_installs_their_extra(outcomes, command, extra):
    code, said = outcomes[command]
    assert code == 1 and said.strip().endswith(f'pip install "aaitk[{extra}]"')


@pytest.mark.parametrize("name", READY)
def test_a_ready_model_needs_no_torch(name):
    assert not TrainedModel.load(find_model(name)).needs_torch
