"""What Windows lacks is hidden from a Python of its own, which then uses a model in every way."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from causal_models import causal_model
from tiny_models import recordings

AS_ON_WINDOWS = """
import contextlib, io, json, os, select, signal, sys

sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]))
lacking = {
    os: "fork killpg setsid getpgid setpgid getuid geteuid sched_getaffinity mkfifo nice O_NONBLOCK O_DIRECTORY",
    signal: "SIGKILL SIGPIPE SIGHUP SIGALRM SIGCHLD SIGUSR1 alarm setitimer pthread_sigmask",
    select: "poll epoll",
}
for module, names in lacking.items():
    for name in names.split():
        vars(module).pop(name, None)

def refuse_open_files(event, arguments):
    if event in ("os.rename", "os.remove") and os.path.isdir("/proc/self/fd"):
        held = {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if os.path.realpath(path) in held and os.path.realpath(path).startswith(os.getcwd()):
                raise PermissionError(13, "in use by another process", path)

sys.addaudithook(refuse_open_files)
import aaitk
from aaitk.__main__ import main

outcomes = {"python": [0, str(aaitk.load("model.safetensors").invert("take.flac").values.shape)]}
for command in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        outcomes[command] = main(command.split()), said.getvalue()
with open("outcomes.json", "w") as file:
    json.dump(outcomes, file)
"""
WORKING = [
    "info model.safetensors",
    "invert model.safetensors take.flac --out out",
    "invert model.safetensors anna --format ark --out arks",
    "invert model.safetensors anna --table table.csv",
    "view take.flac out/take.csv --out take.html",
    "stream model.safetensors",
    "export model.safetensors model.onnx",
    "invert model.onnx take.flac --out exported",
    "adapt model.safetensors anna --out anna.safetensors",
]
REFUSED = ["run x.log true", "prepare demo anna data", "invert model.safetensors wav.scp --out piped"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    source = causal_model().card.trained_on[0].model_copy(update={"corpus": "普通话"})
    causal_model().with_card(trained_on=(source,)).save(folder / "model.safetensors")
    (folder / "anna").mkdir()
    for sound in recordings("medium", 2):
        shutil.copy(sound, folder / "take.flac")
        for path in (sound, sound.with_suffix(".csv")):
            shutil.copy(path, folder / "anna")
    (folder / "wav.scp").write_text("take cat take.flac |\n")
    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS, *WORKING, *REFUSED],
        cwd=folder,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        input=bytes(8192),
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode("cp1252")
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize("command", ["python", *WORKING])
def test_a_model_can_be_used(outcomes, command):
    code, said = outcomes[command]
    assert code == 0, said


@pytest.mark.parametrize("command", REFUSED)
def test_what_cannot_work_says_so(outcomes, command):
    code, said = outcomes[command]
    assert code == 1 and "under WSL" in said
