"""Stages 2 and 5 on 30 hours against ten times their cost on 3: a ratio of 1 is linear. The demo corpus is repeated."""

from dataclasses import replace

from measure import Comparison, Options
from recipe_runs import run_stages

from aaitk.config.recipes import recipes_folder
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE

HOURS = (3, 30)
TINY_NETWORK = ("network.width=16", "network.layers=2", "train.max_epochs=1")


def repeated(data: DataDir, hours: float) -> DataDir:
    seconds = sum(len(data.audio(utterance)) for utterance in data.utterances) / SAMPLE_RATE
    copies = range(round(hours * 3600 / seconds))
    tables = {name: data.tables[name] for name in ("spk2corpus",)}
    for name in ("utt2spk", "wav.scp", "ema.scp", "utt2ema_rate", "utt2ema_channels"):
        tables[name] = {f"{key}-{copy:04}": value for key, value in data.tables[name].items() for copy in copies}
    return DataDir(tables)


def run(options: Options) -> list[Comparison]:
    demo, data_dir = recipes_folder() / "demo", options.scratch / "data"
    run_stages(options, demo, 1, 1)
    for hours in HOURS:
        repeated(DataDir.load(data_dir / "train"), hours).save(data_dir / f"hours{hours}")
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
