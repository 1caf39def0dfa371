"""Batching: `invert_many` against `invert` on one file after another, for a config of each kind of network.

The models that AAITK_BENCHMARK_MODELS names are timed too.
"""

from functools import partial
from pathlib import Path

from invert_bench import Work, each_after_the_first, listed_models, untrained
from measure import Comparison, Options, compare, measure_call
from recordings import write_wavs

import aaitk

SECONDS = 16 * 60  # the STEM-E2VA sample's length
CONFIGS = ("blstm", "rnn", "light", "tcn256", "dnn_mdn", "streaming")


def one_by_one(path: Path, wavs: list[Path]) -> Work:
    return each_after_the_first(aaitk.load(path).invert, wavs)


def batched(path: Path, wavs: list[Path]) -> Work:
    model = aaitk.load(path)
    model.invert(wavs[0])
    return partial(model.invert_many, wavs)


def run(options: Options) -> list[Comparison]:
    wavs = write_wavs(options, SECONDS)
    models = {config: options.scratch / f"{config}.safetensors" for config in CONFIGS}
    for config, path in models.items():
        untrained(config, wavs).save(path)
    models |= {f"{path.parent.name}/{path.name}": path.resolve() for path in listed_models()}
    return [
        compare(
            f"{SECONDS / 60:g} minutes of wavs by `{name}`, batched",
            "one by one",
            partial(measure_call, one_by_one, path, wavs),
            partial(measure_call, batched, path, wavs),
            options.repeats,
        )
        for name, path in models.items()
    ]
