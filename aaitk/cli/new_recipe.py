"""Start a recipe, which trains a model on your own recordings.

    aaitk new-recipe mylab --corpus-dir recordings/     then edit mylab/corpus.yaml, and run mylab/run.sh
    aaitk new-recipe --from demo mydemo                 a copy of one of aaitk's recipes

The new run.sh works from any folder, with no environment activated. See docs/own-data.md.
"""

import argparse
import logging
import shlex
from pathlib import Path

from aaitk.cli import add_overwrite
from aaitk.pipeline.new_recipe import new_recipe, recipe_names

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder for the new recipe")
    parser.add_argument(
        "--from",
        dest="original",
        choices=recipe_names(),
        default="lab",
        help="the recipe to copy (default: lab, for your own recordings)",
    )
    parser.add_argument("--corpus-dir", metavar="DIR", type=Path, help="where the recordings are")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    new_recipe(args.folder, args.original, args.corpus_dir, args.overwrite)
    steps = [f"run {shlex.quote(str(args.folder.absolute() / 'run.sh'))}"]
    if args.original == "lab":
        steps.insert(0, f"{steps[0]} --stop-stage 1, and read the quality check")
        steps.insert(0, f"describe your recordings in {args.folder / 'corpus.yaml'}")
        if not args.corpus_dir:
            steps.insert(0, f"put your recordings in {args.folder / 'corpus'}")
    logger.info("Made %s. Next:\n%s", args.folder, "\n".join(f"  - {step}" for step in steps))
