"""Stages 2 and 5 on 30 hours against ten times their cost on 3: a ratio of 1 is linear. The demo corpus is repeated."""

from dataclasses import replace

from measure import Comparison, Options
from recipe_runs import run_stages
from recordings import repeated

from aaitk.config.installed import recipes_folder
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE

HOURS = (3, 30)
TINY_NETWORK = ("network.width=16", "network.layers=2", "train.max_epochs=1")


def run(options: Options) -> list[Comparison]:
    demo, data_dir = recipes_folder() / "demo", options.scratch / "data"
    run_stages(options, demo, 1, 1)
    train = DataDir.load(data_dir / "train")
    seconds = sum(len(train.audio(utterance)) for utterance in train.utterances) / SAMPLE_RATE
    for hours in HOURS:
        repeated(train, round(hours * 3600 / seconds)).save(data_dir / f"hours{hours}")
    tiny = [f"--set={assignment}" for assignment in TINY_NETWORK]
    comparisons = []
    for stage, work in ((2, "features and targets"), (5, "an epoch of a tiny TCN")):
        small, large = (
            run_stages(options, demo, stage, stage, "--conf=tcn256", f"--train-set=hours{hours}", *tiny)
            for hours in HOURS
        )
        tenfold = replace(small, seconds=10 * small.seconds, cpu_seconds=10 * small.cpu_seconds)
        comparisons.append(Comparison(f"stage {stage}, {work}, 30 hours", "10 x aaitk on 3 hours", tenfold, large))
    return comparisons
