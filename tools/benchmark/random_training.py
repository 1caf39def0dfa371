"""aaitk's trainer on random features and targets, so that a benchmark of training needs no stage before it."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from aaitk.config import recipes_folder
from aaitk.config.design import design_of
from aaitk.config.lookup import find_config, load_system

MFCCS, CHANNELS = 39, 10
WHISPER_BASE = 512  # features of each layer
NO_CHECKPOINT = Path("/dev/null/never-written")  # with one, the trainer works as it does in a job
# For `busy` and `idle`: utterances that take each system a few seconds.
UTTERANCES = {"demo": 320, "light": 240, "fast": 80, "tcn256": 64}


def random_examples(lengths: Sequence[int], inputs: int = MFCCS) -> list[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    features, targets = (rng.standard_normal((max(lengths), dim), np.float32) for dim in (inputs, CHANNELS))
    return [{"features": features[:each], "targets": targets[:each], "speakers": np.array([1])} for each in lengths]


def prepare_epoch(
    conf: str, lengths: Sequence[int], threads: int, assignments: Sequence[str] = (), fixed_threads: bool = False
) -> Callable[[], None]:
    """An epoch of each kind of network in the system, as stage 5 runs it, or with torch's threads as they come."""
    if not fixed_threads:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # as the command does, before torch is loaded
    import torch

    from aaitk.nn.inverter import Inverter
    from aaitk.nn.network import Sizes
    from aaitk.training.tasks import Task
    from aaitk.training.trainer import Trainer
    from aaitk.training.workers import Worker, threads_suited_to, tuned_for_training

    torch.manual_seed(0)
    torch.set_num_threads(threads)
    recipe = recipes_folder() / "demo"
    system = load_system(find_config(conf, [recipe]), recipe, [*assignments, "train.max_epochs=1"])
    inputs = WHISPER_BASE * len(system.encoder.layers) if system.encoder else MFCCS
    members = {member.network.type: member for member in system.member_systems()}.values()
    networks = [Inverter(design_of(member, None), Sizes(inputs, CHANNELS, speakers=1)) for member in members]
    examples, batch_size = random_examples(lengths, inputs), system.train.batch_size

    def epoch(examples: Sequence[dict[str, np.ndarray]] = examples) -> None:
        with tuned_for_training():
            for network in networks:
                with nullcontext() if fixed_threads else threads_suited_to(network, examples, batch_size):
                    trainer = Trainer(network, Task(system.loss), system.train, 0, Worker(), NO_CHECKPOINT, math.inf)
                    trainer.fit(examples, valid=None)

    epoch(examples[:1])
    return epoch
