"""Made the files beside it with the code of version 0.2.0, and `format_1/data` with that of 0.1.0.

It runs only with that code: PYTHONPATH=OLD:OLD/test python test/format_2/make.py
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from tiny_models import CORPUS, recordings, tiny_model, transcript
from toy_training import toy

import aaitk
from aaitk.__main__ import main
from aaitk.data.directory import DataDir

HERE = Path(__file__).parent
MODELS = ("ensemble", "mdn", "hierarchical", "gvp", "encoder", "causal", "conformer")
FILES = (*(f"{name}.safetensors" for name in MODELS), "ensemble.onnx")


def outputs(file):
    """Every 10th frame of two sentences, with any error bars."""
    model, takes = aaitk.load(HERE / file), recordings("medium", 2)
    samples = np.concatenate([soundfile.read(take, dtype="float32")[0] for take in takes])
    said = {"transcript": " ".join(map(transcript, takes))} if file.startswith("gvp") else {}
    result = model.invert(samples, 16000, speaker="small", **said)
    return np.hstack([each for each in (result.values, result.deviations) if each is not None])[::10]


def resumed_losses(folder):
    trainer, train, valid = toy({}, Path(shutil.copy(HERE / "checkpoint.safetensors", folder)))
    return np.array([epoch["valid_loss"] for epoch in trainer.fit(train, valid)])


def contents(folder):
    """All that the data directory `folder`/all says of each utterance. Its paths start from `folder`."""
    with contextlib.chdir(folder):
        data = DataDir.load("all")
        found = {}
        for name, speaker in data.utt2spk.items():
            audio, ema = data.audio(name), data.ema(name)
            found[name] = {
                "who": [speaker, data.tables["spk2person"][speaker], *data.corpus(speaker)],
                "said": [data.tables["text"][name], data.tables["utt2prompt"][name], *map(list, data.phones(name))],
                "audio": [len(audio), *audio[::997].tolist()],
                "ema": [*ema.channels, ema.rate, *ema.values[::29].tolist()],
                "masks": list(map(list, data.masked(name))),
            }
        return found | {"lexicon": data.lexicon, "tables": sorted(data.tables)}


def make_data(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for pattern in ("small/small_00[13].*", "text", "phones.ctm", "lexicon.txt"):
            for path in CORPUS.glob(pattern):
                shutil.copy(path, scratch)
        assert main(["prepare", "demo", scratch, f"{scratch}/data"]) == 0
        shutil.copytree(f"{scratch}/data/all", folder / "all", ignore=shutil.ignore_patterns(".*"))
        for table in folder.glob("all/*.scp"):
            rows = [line.split() for line in table.read_text().splitlines()]
            for _, location in rows:
                shutil.copy(location.partition(":")[0], folder)
            table.write_text("".join(f"{key} {Path(location).name}\n" for key, location in rows))
    (folder / "all" / "utt2masked").write_text("small-small_001 TT 0.200 0.600\n")
    (folder / "expected.json").write_text(json.dumps(contents(folder)))


if __name__ == "__main__":
    if not hasattr(aaitk, "measure"):
        raise SystemExit(make_data(HERE.with_name("format_1") / "data"))
    make_data(HERE / "data")
    for name in MODELS:
        tiny_model(name).save(HERE / f"{name}.safetensors")
    assert main(["export", str(HERE / "ensemble.safetensors"), str(HERE / "ensemble.onnx")]) == 0
    trainer, train, valid = toy({"train": {"max_epochs": 1}}, HERE / "checkpoint.safetensors", checkpoint_seconds=0)
    trainer.fit(train, valid)
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(HERE / "expected.npz", losses=resumed_losses(scratch), **{file: outputs(file) for file in FILES})
