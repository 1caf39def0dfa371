"""Training with oneDNN switched off on both sides, as on Apple Silicon: aaitk's trainer against plain PyTorch.

Features and targets are random, and as long as recordings of the corpus.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from measure import Comparison, Options, compare, measure_call
from recordings import frame_counts

from aaitk.config.design import design_of
from aaitk.config.installed import recipes_folder
from aaitk.config.lookup import find_config, load_system

UTTERANCES, INPUTS, CHANNELS = 32, 39, 10
WIDTHS = {"tcn": (128, 256), "blstm": (128, 512)}


def prepare(core: str, width: int, lengths: list[int], plain: bool) -> Callable[[], object]:
    import plain_torch
    import torch

    from aaitk.nn.inverter import Inverter
    from aaitk.nn.network import Sizes
    from aaitk.training.process import tuned_for_training
    from aaitk.training.tasks import Task
    from aaitk.training.trainer import Trainer
    from aaitk.training.workers import Worker

    torch.backends.mkldnn.enabled = False
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pairs = [tuple(rng.standard_normal((frames, dim), np.float32) for dim in (INPUTS, CHANNELS)) for frames in lengths]
    if plain:
        network = getattr(plain_torch, core)(INPUTS, CHANNELS, width)
        epoch = partial(plain_torch.train_epoch, network, plain_torch.adam(network))
    else:
        recipe, sizes = recipes_folder() / "demo", [f"network.width={width}", f"network.cells={width}"]
        system = load_system(find_config("tcn256" if core == "tcn" else core, [recipe]), recipe, sizes)
        network = Inverter(design_of(system, None), Sizes(INPUTS, CHANNELS))
        settings = system.train.model_copy(update={"max_epochs": 1})

        def epoch(chosen: list[tuple[np.ndarray, ...]]) -> None:
            examples = [{"features": features, "targets": targets} for features, targets in chosen]
            with tuned_for_training():
                Trainer(network, Task(system.loss), settings, 0, Worker()).fit(examples, valid=None)

    epoch(pairs[:1])
    return partial(epoch, pairs)


def run(options: Options) -> list[Comparison]:
    lengths, comparisons = frame_counts(options, UTTERANCES), []
    for core, widths in WIDTHS.items():
        for width in widths:
            plain, ours = (partial(measure_call, prepare, core, width, lengths, each) for each in (True, False))
            work = f"{core.upper()} of width {width} without oneDNN, {UTTERANCES} utterances"
            comparisons.append(compare(work, "plain PyTorch without it", plain, ours, options.repeats))
    return comparisons
