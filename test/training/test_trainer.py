import itertools
import signal
from unittest import mock

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_training import outcome, toy

from aaitk.errors import AaitkError
from aaitk.training import trainer as trainer_module
from aaitk.training.workers import Worker

RANDOM = {"network": {"dropout": 0.3, "input_dropout": 0.2}, "train": {"max_epochs": 3, "schedule": "one_cycle"}}
BATCHES = 3 * (2 + 2)  # in each epoch, two of training and two of validation


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def sigterm_restored():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "checkpoint.safetensors"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return outcome(*toy(RANDOM, tmp_path_factory.mktemp("unbroken") / "unused"))


def on_batch(trainer, number, action=lambda: None):
    """Do `action` as the network starts that batch, from 0. Returns a counter of the batches."""
    counter = itertools.count()
    trainer.network.register_forward_pre_hook(lambda *_: action() if next(counter) == number else None)
    return counter


def kill():
    raise Killed


def terminate():
    signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize("batch", range(1, BATCHES))
def test_a_run_killed_anywhere_resumes_exactly(unbroken, checkpoint, batch):
    trainer, train, valid = toy(RANDOM, checkpoint, checkpoint_seconds=0)
    on_batch(trainer, batch, kill)
    with pytest.raises(Killed):
        trainer.fit(train, valid)
    trainer, train, valid = toy(RANDOM, checkpoint)
    batches_run = on_batch(trainer, None)
    torch.testing.assert_close(outcome(trainer, train, valid), unbroken, rtol=0, atol=0)
    assert next(batches_run) <= BATCHES - batch + 2  # only a validation is done again


@pytest.mark.parametrize("batch", range(BATCHES))
def test_sigterm_stops_after_the_present_batch_and_resumes_exactly(unbroken, checkpoint, batch):
    trainer, train, valid = toy(RANDOM, checkpoint)
    batches_run = on_batch(trainer, batch, terminate)
    with pytest.raises(AaitkError, match="stopped by SIGTERM; run the same command to resume"):
        trainer.fit(train, valid)
    assert next(batches_run) == batch + 1
    assert checkpoint.exists()
    torch.testing.assert_close(outcome(*toy(RANDOM, checkpoint)), unbroken, rtol=0, atol=0)


def test_a_repeated_sigterm_cuts_neither_the_checkpoint_nor_the_exit_short(checkpoint, monkeypatch):
    save = trainer_module.Trainer.save
    monkeypatch.setattr(trainer_module.Trainer, "save", lambda *state: (terminate(), save(*state)))
    signal.signal(signal.SIGTERM, lambda *_: kill())
    trainer, train, valid = toy(RANDOM, checkpoint)
    on_batch(trainer, 0, terminate)
    with pytest.raises(AaitkError, match="SIGTERM"):
        trainer.fit(train, valid)
    terminate()
    assert toy(RANDOM, checkpoint)[0].progress.step == 1


def test_checkpoints_come_at_the_interval(checkpoint, monkeypatch):
    now, saves = [0], []
    monkeypatch.setattr(trainer_module.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(trainer_module.Trainer, "save", lambda *_: saves.append(now[0]))
    trainer, train, valid = toy(RANDOM, checkpoint, checkpoint_seconds=50)
    trainer.network.register_forward_pre_hook(lambda *_: now.__setitem__(0, now[0] + 10))
    trainer.fit(train, valid)
    assert saves == [50, 100]


def test_early_stopping_and_the_best_epoch_survive_a_resumption(checkpoint):
    overfitting = {"train": {"max_epochs": 40, "patience": 3, "learning_rate": 0.05}}
    whole = outcome(*toy(overfitting, checkpoint))
    epochs = len(whole["history"])
    assert epochs < 40
    trainer, train, valid = toy(overfitting, checkpoint)
    on_batch(trainer, 4 * (epochs - 1), terminate)
    with pytest.raises(AaitkError):
        trainer.fit(train, valid)
    torch.testing.assert_close(outcome(*toy(overfitting, checkpoint)), whole, rtol=0, atol=0)


def test_a_nan_loss_is_never_checkpointed(checkpoint):
    trainer, train, valid = toy(RANDOM, checkpoint, checkpoint_seconds=0)
    on_batch(trainer, 3, lambda: [each["features"].fill(np.nan) for each in train] and None)
    with pytest.raises(AaitkError, match="NaN or infinite in epoch 2"):
        trainer.fit(train, valid)
    assert all(np.isfinite(array).all() for array in toy(RANDOM, checkpoint)[0].network.weights().values())


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'"step": 0', b'"step": 1'),
        lambda content: content.replace(b"network.members.0.read_out.weight", b"network.members.0.read_out.weighu"),
    ],
    ids=["empty", "truncated", "one bit", "a counter", "a name"],
)
def test_a_damaged_checkpoint_is_named(checkpoint, damage):
    outcome(*toy(RANDOM, checkpoint, checkpoint_seconds=0))
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(AaitkError, match=r"checkpoint\.safetensors is damaged.*delete it to train from the start$"):
        toy(RANDOM, checkpoint)


@pytest.mark.parametrize(
    ("core", "has_bfloat16", "scaled"),
    [("tcn", True, False), ("tcn", False, True), ("blstm", True, True), ("lstm", True, True)],
)
def test_on_a_gpu_the_loss_is_scaled_wherever_float16_is_used(monkeypatch, core, has_bfloat16, scaled):
    """With a stand-in for the GPU, so it shows the choice only."""
    scaler = mock.Mock()
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: has_bfloat16)
    monkeypatch.setattr("torch.amp.GradScaler", scaler)
    trainer, _, _ = toy({"network": {"type": core}}, None)
    assert scaler.call_args.kwargs == {"enabled": False}
    for name in ("torch.autocast", "torch.tensor", "torch.nn.Module.to"):
        monkeypatch.setattr(name, mock.MagicMock())
    trainer_module.Trainer(trainer.network, trainer.task, trainer.settings, 0, Worker(torch.device("cuda")))
    assert scaler.call_args.kwargs == {"enabled": scaled}


@pytest.mark.parametrize("checkpoint_seconds", [0, 1e9], ids=["resumed", "started again"])
def test_tensorboard_reads_each_point_once_after_a_kill(checkpoint, tmp_path, monkeypatch, checkpoint_seconds):
    monkeypatch.setattr(trainer_module, "STEPS_A_POINT", 1)
    trainer, train, valid = toy(RANDOM, checkpoint, checkpoint_seconds=checkpoint_seconds)
    on_batch(trainer, 5, kill)
    with pytest.raises(Killed):
        trainer.fit(train, valid, tmp_path / "curves")
    (first,) = (tmp_path / "curves").iterdir()
    first.rename(first.with_name("events.out.tfevents.1000000000.earlier"))  # names count whole seconds
    history = toy(RANDOM, checkpoint)[0].fit(train, valid, tmp_path / "curves")
    read = EventAccumulator(str(tmp_path / "curves")).Reload()
    for name in ("train_loss", "valid_loss", "epoch"):
        assert [point.step for point in read.Scalars(name)] == [2, 4, 6]
        assert [point.value for point in read.Scalars(name)] == pytest.approx([epoch[name] for epoch in history])
    batches = np.reshape([point.value for point in read.Scalars("batch_loss")], (3, 2))
    assert batches.mean(axis=1) == pytest.approx([epoch["train_loss"] for epoch in history])
    assert max(point.value for point in read.Scalars("learning_rate")) == pytest.approx(0.01, rel=0.1)


def test_a_log_gets_whole_lines_in_place_of_a_progress_bar(checkpoint, monkeypatch, caplog, capsys):
    monkeypatch.setattr(trainer_module, "REPORT_SECONDS", 0)
    with caplog.at_level("INFO"):
        outcome(*toy({}, checkpoint))
    assert "1 of the 2 batches of epoch 2 are done" in caplog.text
    assert "\r" not in capsys.readouterr().err
