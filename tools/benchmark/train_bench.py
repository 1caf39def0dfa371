"""Stage 5 of the real recipe against the same network in plain PyTorch, on the same features and targets."""

import math
import re
import shutil
import sys
import time
from pathlib import Path

from measure import Comparison, Measurement, Options, compare, measure_command
from recipe_runs import recipe_of, run_stages

from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.plan import Request

EPOCHS = {"tcn128": 5, "tcn256": 4, "tcn512": 2, "blstm": 2}


def train_plainly(recipe: Path, work_dir: Path, conf: str) -> None:
    """The baseline's whole process. It holds the data in memory, and logs its epochs as aaitk does."""
    import plain_torch
    import torch

    (experiment,) = Request(recipe, work_dir, conf).experiments()
    train, valid = Dataset(experiment, "train"), Dataset(experiment, "valid")

    def examples(dataset: Dataset) -> list[plain_torch.Example]:
        features = {utterance: dataset.features(utterance).copy() for utterance in dataset.data.utterances}
        return [
            (x, train.mouths[dataset.data.utt2spk[u]].to_z(dataset.targets(u, len(x)))) for u, x in features.items()
        ]

    train_examples, valid_examples = examples(train), examples(valid)
    inputs, outputs = (stream.shape[1] for stream in train_examples[0])
    build = plain_torch.blstm if conf == "blstm" else plain_torch.tcn
    network = build(inputs, outputs, experiment.system.network.width)
    optimiser, lines = plain_torch.adam(network), []
    for _ in range(EPOCHS[conf]):
        start = time.perf_counter()
        plain_torch.train_epoch(network, optimiser, train_examples)
        loss = plain_torch.validate(network, valid_examples)
        lines.append(f"valid_loss {loss:.4f}  {time.perf_counter() - start:.2f} s\n")
    torch.save(network.state_dict(), work_dir / "plain.pt")
    (work_dir / "plain.log").write_text("".join(lines))


def mean_epoch(log: Path, whole: Measurement) -> Measurement:
    """Leaves out the first epoch, in which both sides warm up."""
    seconds = [float(each) for each in re.findall(r"([\d.]+) s$", log.read_text(), re.MULTILINE)][1:]
    return Measurement(sum(seconds) / len(seconds), math.nan, whole.peak_mb)


def compare_training(options: Options, conf: str) -> list[Comparison]:
    recipe, experiments = recipe_of(options), options.scratch / "exp"

    def ours() -> Measurement:
        shutil.rmtree(experiments)  # or the model would be reused
        return run_stages(options, recipe, 5, 5, "--conf", conf, "--set", f"train.max_epochs={EPOCHS[conf]}")

    def plain() -> Measurement:
        return measure_command([sys.executable, __file__, recipe, options.scratch, conf])

    whole = compare(
        f"`{conf}`, all of stage 5 for {EPOCHS[conf]} epochs", "plain PyTorch", plain, ours, options.repeats
    )
    (log,) = experiments.glob("*/train.log")
    epochs = mean_epoch(options.scratch / "plain.log", whole.baseline), mean_epoch(log, whole.aaitk)
    return [Comparison(f"`{conf}`, an epoch with its validation", "plain PyTorch", *epochs), whole]


def run(options: Options) -> list[Comparison]:
    run_stages(options, recipe_of(options), 1, 2, "--conf", "tcn256")
    return [comparison for conf in EPOCHS for comparison in compare_training(options, conf)]


if __name__ == "__main__":
    train_plainly(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
