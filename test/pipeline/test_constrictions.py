"""Constriction degree and place as training targets."""

import json

import numpy as np
from recipe_runs import InProcess

from aaitk.data.directory import DataDir
from aaitk.ema.palate import palate_from_tongue, with_constrictions
from aaitk.inference.model import TrainedModel
from aaitk.io.table import write_table


def test_a_model_learns_constrictions_from_the_speakers_who_have_a_palate(tmp_path_factory, capsys):
    work = InProcess(tmp_path_factory, capsys)
    options = "--tag", "cd", "--set", "targets.constrictions=true"
    assert "name a trace with `palate`" in work.failure(2, *options)

    train = DataDir.load(work.work_dir / "data" / "train")
    speaker, utterances = next(iter(train.spk2utt.items()))
    palate = palate_from_tongue(map(train.ema, utterances))
    for name in ("train", "valid", "test"):
        write_table(work.work_dir / "data" / name / "spk2palate", {speaker: " ".join(map(str, palate.points.flat))})
    work.stage(5, *options)
    work.stage(8, *options)

    model = TrainedModel.load(work.exp / "tiny_cd" / "model.safetensors")
    assert model.channels[-6:] == ("TTCD", "TBCD", "TDCD", "TTCP", "TBCP", "TDCP")
    measured = np.vstack([with_constrictions(train.ema(each), palate).values[:, -6:] for each in utterances])
    learnt = model.mouth(speaker).mean[-6:].reshape(2, 3)
    np.testing.assert_allclose(learnt.T.ravel(), measured.mean(axis=0), atol=0.2)
    scores = json.loads((work.exp / "tiny_cd" / "scores.json").read_text())["sets"]["test"]["strict"]
    assert scores["by_channel"]["TTCD"]["pcc"] > 0.2
