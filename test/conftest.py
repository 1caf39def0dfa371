import logging
import os
import runpy
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import soundfile
from edited_code import edit_code  # noqa: F401
from hub_server import hub  # noqa: F401
from hypothesis import settings
from own_code import own_files  # noqa: F401
from slurm_fixture import slurm  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A script's background jobs start with SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def cache_of_the_tests(tmp_path_factory):
    """Tiny models' graphs stay out of the user's own cache."""
    os.environ.setdefault("AAITK_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def demo_corpus(repository):
    return repository / "egs" / "demo" / "corpus"


@pytest.fixture
def run_main(tmp_path, monkeypatch, caplog, capsys):
    """Runs an aaitk command in an empty folder, checks its exit status, and returns all that it said."""
    from aaitk.__main__ import main

    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "aaitk")

    def run(*words, code=0):
        caplog.clear()
        status = main(list(map(str, words)))
        said = "\n".join([*caplog.messages, capsys.readouterr().err])
        assert status == code, said
        return said

    return run


@pytest.fixture
def ready(tmp_path, monkeypatch):
    """The folder of tiny stand-ins for the ready models. The current directory is an empty one."""
    from tiny_models import tiny_model

    for name, system in (("general", "tcn"), ("mini", "causal")):
        tiny_model(system).save(tmp_path / "ready" / f"{name}.safetensors")
    (tmp_path / "ready" / "aligner.onnx").symlink_to(Path(__file__).parents[1] / "aaitk" / "ready" / "aligner.onnx")
    monkeypatch.setattr("aaitk.inference.lookup.READY_FOLDER", tmp_path / "ready")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "ready"


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AAITK_TEST_DATA")
    if not folder:
        pytest.skip("AAITK_TEST_DATA does not name a folder of real recordings")
    return Path(folder).resolve()


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, repository, demo_corpus, tmp_path_factory):
    driver = runpy.run_path(str(repository / "tools" / "browsers.py"))
    folder = tmp_path_factory.mktemp(request.param)
    soundfile.write(folder / "speech.wav", *soundfile.read(demo_corpus / "medium" / "medium_001.flac"))
    try:
        with driver["launched"](request.param, folder, folder / "speech.wav") as running:
            yield running
    except driver["Missing"] as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def kaldi():
    """Runs a bash command line with Kaldi's binaries on the PATH, and returns its standard output."""
    path = os.pathsep.join(filter(None, [os.environ["PATH"], os.environ.get("AAITK_KALDI_BIN")]))
    if not shutil.which("compute-mfcc-feats", path=path):
        pytest.skip("Kaldi's binaries are neither on the PATH nor in AAITK_KALDI_BIN")

    def run(command):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], env={**os.environ, "PATH": path}, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    return run
