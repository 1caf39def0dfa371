"""Running a recipe's real run.sh for a benchmark."""

import sys
from pathlib import Path

from measure import Measurement, Options, measure_command

from aaitk.config import recipes_folder


def recipe_of(options: Options) -> Path:
    return recipes_folder() / ("mandarin_ema" if options.corpus_dir else "demo")


def run_stages(options: Options, recipe: Path, first: int, last: int, *arguments: object) -> Measurement:
    corpus = ["--corpus-dir", options.corpus_dir] if options.corpus_dir and recipe.name != "demo" else []
    shared = ["--work-dir", options.scratch, "--threads", options.threads, "--nj", options.threads, *corpus]
    this_aaitk = 'PATH="$1:$PATH" exec bash "${@:2}"', "bash", Path(sys.executable).parent
    words = ["bash", "-c", *this_aaitk, recipe / "run.sh", "--stage", first, "--stop-stage", last, *shared, *arguments]
    return measure_command(list(map(str, words)))
