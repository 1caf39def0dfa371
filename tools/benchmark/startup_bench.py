"""Commands that run no network, and a finished recipe run again, against the time that importing torch takes."""

import sys
from functools import partial

from measure import AAITK, Comparison, Options, compare, measure_command
from recipe_runs import recipe_of, run_stages


def run(options: Options) -> list[Comparison]:
    data, scratch = options.scratch / "data", options.scratch
    recipe = partial(run_stages, options, recipe_of(options), 0, 8, "--conf=hier_rnn_rnn", "--set=train.max_epochs=1")
    recipe()
    commands: dict[str, list] = {
        "--help": [],
        "data validate": [data / "all"],
        "data fix": [data / "all"],
        "data subset": [data / "all", "20", scratch / "subset"],
        "data split": [data / "all", "3"],
        "data combine": [scratch / "joined", data / "train", data / "valid"],
    }
    works = {
        f"`aaitk {name}`": partial(measure_command, [*AAITK, *name.split(), *rest]) for name, rest in commands.items()
    }
    works["a finished `hier_rnn_rnn` recipe again, stages 0 to 8"] = recipe
    torch = partial(measure_command, [sys.executable, "-c", "import torch"])
    return [compare(name, '`python -c "import torch"`', torch, work, options.repeats) for name, work in works.items()]
