import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest
from recipe_runs import QUICK, InProcess, run_sh

from aaitk.errors import AaitkError
from aaitk.launch.submit import submit
from aaitk.pipeline import dump
from aaitk.training import trainer

GOOD = "--tag", "t"
CHANGED = *GOOD, "--set", "seed=1"


@pytest.fixture
def work(tmp_path_factory, capsys):
    """Has a scored model in exp/tiny_t."""
    work = InProcess(tmp_path_factory, capsys)
    work.stage(5, *GOOD)
    work.stage(8, *GOOD)
    return work


@contextmanager
def results_kept(work):
    def results():
        return [
            (work.exp / "tiny_t" / name).read_bytes() for name in ("model.safetensors", "config.yaml", "scores.json")
        ]

    before = results()
    yield
    assert results() == before
    assert not list(work.work_dir.rglob(".*.partial*"))


@contextmanager
def no_file_above(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_no_room_for_the_checkpoint_the_model_or_its_copy(work):
    size = (work.exp / "tiny_t" / "model.safetensors").stat().st_size
    with results_kept(work):
        with no_file_above(size // 2):
            checkpointing, saving = work.failure(5, *CHANGED, "--checkpoint-seconds", 0), work.failure(5, *CHANGED)
        work.stage(5, *CHANGED, "--tag", "other")
        with no_file_above(size // 2):
            copying = work.failure(5, *CHANGED)
    for line, name in [(checkpointing, "tiny_t/checkpoint-"), (saving, "trained/"), (copying, "tiny_t/model")]:
        assert f"cannot write {work.exp}/{name}" in line and "File too large; make room" in line
    assert work.stage(5, *CHANGED) == []


def test_a_disk_that_fills_during_a_stage(tmp_path_factory, capsys, small_disk, monkeypatch):
    work = InProcess(tmp_path_factory, capsys)
    (work.work_dir / "dump").symlink_to(small_disk)
    assert "stage 2 needs" in work.failure(2) and not list(small_disk.glob("features-*"))
    monkeypatch.setattr(dump, "require_room_for", lambda _: None)  # as when another program fills it meanwhile
    assert "No space left on device" in work.failure(2)


def test_a_disk_too_full_for_the_logs(small_disk):
    with pytest.raises(AaitkError, match="No space left on device"):
        submit("aaitk run", small_disk / "job.log", ["cat", "/dev/zero"])
    (small_disk / "job.log").unlink()
    with suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    with pytest.raises(AaitkError, match="No space left on device"):
        submit("aaitk run", small_disk / "job.log", ["true"])


def test_an_unwritable_folder(work):
    # Root may write anywhere, until it gives up that right.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"], capture_output=True).returncode):
        pytest.skip("root cannot give up its right to write anywhere")
    subprocess.run(["chmod", "-R", "a-w", work.exp], check=True)
    with results_kept(work):
        said = run_sh(*QUICK, *CHANGED, "--work-dir", work.work_dir, "--stage", 5, code=1, prefix=prefix)
    assert said.splitlines()[1:] == [
        f"aaitk stage: error: cannot write in {work.exp}/tiny_t: Permission denied; choose another with --work-dir"
    ]


def interrupt(work, monkeypatch, *options):
    """Leaves the checkpoint of the first step."""

    def save_and_stop(*state):
        save(*state)
        raise KeyboardInterrupt

    save = trainer.Trainer.save
    with monkeypatch.context() as patch:
        patch.setattr(trainer.Trainer, "save", save_and_stop)
        work.stage(5, *options, "--checkpoint-seconds", 0, code=130)
    (checkpoint,) = work.exp.glob("tiny_t/checkpoint-*")
    return checkpoint


def test_a_corrupt_checkpoint_stops_only_the_run_that_it_belongs_to(work, monkeypatch):
    with results_kept(work):
        checkpoint = interrupt(work, monkeypatch, *CHANGED)
        checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
        line = work.failure(5, *CHANGED)
    assert f"{checkpoint} is damaged" in line and line.endswith("delete it to train from the start")
    assert work.stage(5, *GOOD, "--set", "seed=2") == [("train", 1)]
    assert checkpoint.exists()

    work.stage(5, *CHANGED, "--tag", "other")
    work.stage(5, *CHANGED)
    assert not checkpoint.exists()  # another experiment has finished its network


def test_a_loss_that_turns_nan(work):
    with results_kept(work):
        line = work.failure(5, *GOOD, "--set", "train.learning_rate=1e30")
    assert "the loss became NaN or infinite in epoch 1" in line and "lower train.learning_rate" in line


def test_a_run_that_slips_between_another_runs_stages_mixes_nothing(work):
    with results_kept(work):
        work.stage(5, *CHANGED)
        assert "no model trained with these settings" in work.failure(7, *GOOD)
        work.stage(7, *CHANGED)
        work.stage(5, *GOOD)
        assert "no model trained with these settings" in work.failure(8, *CHANGED)
        assert work.stage(8, *GOOD) == [("predict", 1), ("score", 1)]
