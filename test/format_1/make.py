"""Made the files beside it: tiny models with random weights, and what they give for the synthetic demo corpus.

It runs only with the code of version 0.1.0: PYTHONPATH=OLD:OLD/test python test/format_1/make.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from tiny_models import recordings, tiny_model, transcript
from toy_training import toy

import aaitk
from aaitk.inference.model_file import export_model

HERE = Path(__file__).parent
MODELS = ("ensemble", "mdn", "hierarchical", "gvp", "encoder", "causal")
FILES = (*(f"{name}.safetensors" for name in MODELS), "blstm.onnx")


def outputs(file):
    """Every 40th frame. The audio is long enough for several windows, where the model needs no transcript."""
    model, takes = aaitk.load(HERE / file), recordings("medium", 30)
    sentences = [soundfile.read(take, dtype="float32")[0] for take in takes]
    if file.startswith("gvp"):
        return model.invert(sentences[0], 16000, speaker="small", transcript=transcript(takes[0])).values
    samples = np.resize(np.concatenate(sentences), (12 if file.startswith("encoder") else 62) * 16000)
    result = model.invert(samples, 16000, speaker="small")
    return result.columns(result.deviations is not None)[1][::40]


def resumed_losses(folder):
    trainer, train, valid = toy({}, Path(shutil.copy(HERE / "checkpoint.safetensors", folder)))
    return np.array([epoch["valid_loss"] for epoch in trainer.fit(train, valid)])


if __name__ == "__main__":
    for name in MODELS:
        tiny_model(name).save(HERE / f"{name}.safetensors")
    export_model(tiny_model("blstm"), HERE / "blstm.onnx")
    (HERE / "checkpoint.safetensors").unlink(missing_ok=True)
    trainer, train, valid = toy({"train": {"max_epochs": 1}}, HERE / "checkpoint.safetensors", checkpoint_seconds=0)
    trainer.fit(train, valid)
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(HERE / "expected.npz", losses=resumed_losses(scratch), **{file: outputs(file) for file in FILES})
