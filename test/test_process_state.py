"""A library call leaves the process as it found it."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from toy_training import outcome, toy

# A process of its own, because earlier tests have run commands in this one.
SCRIPT = """
import logging, random, signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from tiny_models import recordings, tiny_model

from aaitk.ema.reading import read_ema
from aaitk.inference.card import Source
from aaitk.inference.model_file import export_model
from aaitk.audio.reading import read_audio
from aaitk.pipeline.tuning import Take, tuned


def state():
    return {
        "torch's random state": torch.get_rng_state().tolist(),
        "numpy's random state": np.random.get_state()[1].tolist(),
        "Python's random state": random.getstate(),
        "signal handlers": [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)],
        "threads": (threading.enumerate(), torch.get_num_threads()),
        "denormals": (torch.tensor(1e-30) * 1e-10).item(),
        "logging": (logging.root.handlers[:], logging.root.manager.disable, logging.getLogger("torch.onnx").level),
    }


def adapted():
    source = Source(corpus="demo", language="en", synthetic=True, utterances=2)
    return tuned(model, "anna", takes, source).weights


model, exported = tiny_model("ensemble"), tiny_model("dnn")
takes = [Take(path.stem, read_audio(path), read_ema(path.with_suffix(".csv"))) for path in recordings("medium", 2)]
logging.disable(logging.DEBUG)
before = state()
with ThreadPoolExecutor(2) as pool:
    first, second = (job.result() for job in [pool.submit(adapted) for _ in range(2)])
assert all(np.array_equal(first[name], second[name]) for name in first)
model.invert(recordings("medium", 1)[0])
assert state() == before
export_model(exported, Path(sys.argv[1]), int8=True)
before["threads"] = state()["threads"]  # torch's exporter starts tqdm's monitor
print([name for name, value in state().items() if value != before[name]])
"""
# glibc maps a large block afresh unless a larger one has been freed; `hblks` counts the mapped ones.
MAPS_A_BLOCK = """
import ctypes
import numpy as np
import aaitk.features.spectrum

mallinfo = ctypes.CDLL(None).mallinfo
mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": [(name, ctypes.c_int) for name in "abchefgijk"]})
before = mallinfo().h
block = np.empty(2**23, np.uint8)
print(mallinfo().h - before)
"""
FETCHED_PAGES = """
import resource
import numpy as np
from aaitk.features.running import RunningFeatures

samples = np.random.default_rng(0).standard_normal(64000, np.float32)
for _ in range(4):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    RunningFeatures(1.0, np.ones((2, 14)), 1.0).push(samples)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def output_of(script, *arguments):
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command, environment = [sys.executable, "-c", script, *arguments], os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert not done.returncode, done.stderr
    return done.stdout


def test_adapting_in_two_threads_at_once_inverting_and_exporting_change_nothing(tmp_path):
    assert output_of(SCRIPT, tmp_path / "model.onnx") == "[]\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_importing_the_front_end_leaves_the_allocator_alone():
    assert output_of(MAPS_A_BLOCK) == "1\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the allocator is glibc's")
def test_the_causal_front_end_keeps_its_scratch_memory_between_recordings():
    assert int(output_of(FETCHED_PAGES)) < 200  # separate arrays fetch about 750


def test_a_trainer_with_its_own_generator_gives_the_weights_of_one_that_seeds_the_process(tmp_path):
    network = {"dropout": 0.3, "input_dropout": 0.2, "dense_layers": 2, "dense_dropout": 0.1, "speaker_input": True}
    job, call = (outcome(*toy({"network": network}, checkpoint)) for checkpoint in (tmp_path / "checkpoint", None))
    torch.testing.assert_close(job, call, rtol=0, atol=0)
