"""Small trainers on random utterances. As a script, one of two nodes that train every case together."""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from aaitk.config.design import design_of
from aaitk.config.lookup import merge
from aaitk.config.system import System
from aaitk.nn.inverter import Inverter
from aaitk.nn.network import Sizes
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker, in_each_process

SIZES = Sizes(inputs=5, channels=3, speakers=2, phones=4, units=4)
SMALL = {"width": 8, "layers": 1, "cells": 6, "projection": 4, "dropout": 0.0}
# Seven utterances make batches of 4 and 3; the five that validate, 4 and 1.
BASE = {"network": SMALL, "train": {"max_epochs": 2, "batch_size": 4, "learning_rate": 0.01}}
CASES = {
    "joint": {},
    "even batches": {"train": {"batch_size": 2}},
    "batches of one": {"train": {"batch_size": 1}},
    "mse, clipped": {"loss": {"type": "mse"}, "train": {"clip_norm": 0.05, "schedule": "one_cycle"}},
    "mdn": {"loss": {"type": "mdn", "components": 2}, "network": {"type": "dense"}},
    "phones": {"loss": {"type": "phones"}, "network": {"type": "lstm", "layers": 2, "bottleneck": 3}},
    "ctc": {"loss": {"type": "ctc"}, "network": {"type": "blstm"}},
    "two tasks": {"loss": {"phone_weight": 0.3}},
    "error bars": {"loss": {"error_bars": True}},
    "speaker and phone input": {"network": {"speaker_input": True, "phone_input": True, "offset_reach": 10}},
    "slow offsets": {"network": {"offset_reach": 10}},
    "mdn with speaker input": {"loss": {"type": "mdn"}, "network": {"speaker_input": True}},
    "hierarchical": {"classifier": {"network": SMALL | {"bottleneck": 3}}},
}


def utterances(count, system, seed):
    rng, examples = np.random.default_rng(seed), []
    for frames in rng.integers(12, 40, count):
        targets = rng.standard_normal((frames, SIZES.channels * (3 if system.loss.type == "mdn" else 1)), np.float32)
        targets[: rng.integers(6), 0] = np.nan
        units = rng.integers(1, SIZES.units, rng.integers(1, 5))
        examples.append(
            {
                "features": rng.standard_normal((frames, SIZES.inputs), np.float32),
                "targets": targets,
                "speakers": rng.integers(1, SIZES.speakers + 1, 1),
                "phones": rng.integers(SIZES.phones, size=frames),
                "units": units,
                "unit_count": np.array([len(units)]),
            }
        )
    return examples


def toy(settings, checkpoint, worker=None, checkpoint_seconds=1e9):
    """A new trainer, its training set and its validation set."""
    system = System.model_validate(merge(BASE, settings))
    torch.manual_seed(0)
    network = Inverter(design_of(system), SIZES)
    trainer = Trainer(network, Task(system.loss), system.train, 0, worker or Worker(), checkpoint, checkpoint_seconds)
    return trainer, utterances(7, system, 1), utterances(5, system, 2)


def outcome(trainer, train, valid):
    """Adam's averages are there too: its steps alone would hide a wrong scale of the gradients."""
    with mock.patch("aaitk.nn.network.UNKNOWN_SHARE", 0.0):  # a kind of dropout
        history = trainer.fit(train, valid)
    return {
        "history": [list(dict(sorted(epoch.items())).values()) for epoch in history],
        "weights": trainer.network.state_dict(),
        "optimiser": trainer.optimiser.state_dict()["state"],
    }


def train_every_case(folder, worker):
    outcomes = {name: outcome(*toy(case, folder / "unused", worker)) for name, case in CASES.items()}
    torch.save(outcomes, folder / f"rank{worker.rank}.pt")


if __name__ == "__main__":
    in_each_process(partial(train_every_case, Path(sys.argv[1])), nodes=2)
