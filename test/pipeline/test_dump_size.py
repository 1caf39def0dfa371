import re
import shutil
from types import SimpleNamespace

import pytest
from recipe_runs import DEMO, InProcess
from tiny_encoders import save_tiny_encoder

from aaitk.__main__ import main

ENCODER = "encoder.name={work}/encoder", "encoder.layers=[1,2]", "network.stride=2"


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def leave_free(monkeypatch, size):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))


@pytest.mark.parametrize(
    ("settings", "split"),
    [(["augment=[{{speed: 0.5}}]"], ""), (ENCODER, "loso"), ([*ENCODER, "encoder.lora_rank=2"], "")],
    ids=["an altered copy", "folds that share an encoder", "a tuned encoder"],
)
def test_stage_2_takes_the_room_that_it_asks_for(work, monkeypatch, settings, split):
    save_tiny_encoder(work.work_dir / "encoder")
    if split:
        assert main(["prepare", "demo", str(DEMO / "corpus"), str(work.work_dir / "data"), "--split", split]) == 0
    options = f"--split={split}", *(f"--set={each.format(work=work.work_dir)}" for each in settings)
    leave_free(monkeypatch, 100_000)
    line = work.failure(2, *options)
    said = re.search(r"stage 2 needs ([\d.]+) MB in .*dump, where 0.1 MB is free; make room", line)
    assert not list(work.work_dir.glob("dump/*features*"))
    leave_free(monkeypatch, 10**9)
    work.stage(2, *options)
    written = sum(path.stat().st_size for path in work.work_dir.glob("dump/**/*") if path.is_file())
    assert 0.75 < float(said[1]) * 1e6 / written < 1.05
    leave_free(monkeypatch, 0)
    assert work.stage(2, *options) == []


def test_training_does_not_start_without_room_for_its_checkpoints(work, monkeypatch):
    work.stage(2)
    leave_free(monkeypatch, 1000)
    assert "training needs" in work.failure(5)
    assert not list(work.exp.glob("*/tensorboard"))
