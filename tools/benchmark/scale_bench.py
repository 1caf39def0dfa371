"""Stages 2 and 5 on `--hours` of repeated audio, against ten times their cost on a tenth: 1x or more is linear.

There are no altered copies. Each kind of network in the system trains for one epoch.
"""

from dataclasses import replace

from measure import Comparison, Options
from recipe_runs import recipe_of, run_stages
from recordings import repeated

from aaitk.config.lookup import find_config, load_system
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE

TINY_TCN = "--conf=tcn256", "--set=network.width=16", "--set=network.layers=2"


def run(options: Options) -> list[Comparison]:
    recipe, data_dir = recipe_of(options), options.scratch / "data"
    system = ["--set=augment=[]", "--set=train.max_epochs=1", *TINY_TCN * (not options.conf)]
    if options.conf:
        kinds = 1 + bool(load_system(find_config(options.conf, [recipe]), recipe, []).second_network)
        system += [f"--conf={options.conf}", f"--set=ensemble={kinds}"]
    run_stages(options, recipe, 0, 1, *system)
    train = DataDir.load(data_dir / "train")
    seconds = sum(len(train.audio(utterance)) for utterance in train.utterances) / SAMPLE_RATE
    copies = max(1, round(options.hours * 3600 / seconds / 10))
    for name, count in (("small", copies), ("large", 10 * copies)):
        repeated(train, count).save(data_dir / name)
    name, hours, comparisons = f"`{options.conf}`" if options.conf else "a tiny TCN", copies * seconds / 3600, []
    for stage in (2, 5):
        small, large = (
            run_stages(options, recipe, stage, stage, *system, f"--train-set={size}") for size in ("small", "large")
        )
        size = sum(path.stat().st_size for path in (options.scratch / "dump").rglob("*") if path.is_file())
        work = f"stage 2 of {name}, {size / 11e9 / hours:.2f} GB an hour" if stage == 2 else f"an epoch of {name}"
        tenfold = replace(small, seconds=10 * small.seconds, cpu_seconds=10 * small.cpu_seconds)
        comparisons.append(Comparison(f"{work}, {10 * hours:.1f} hours", "10 x aaitk on a tenth", tenfold, large))
    return comparisons
