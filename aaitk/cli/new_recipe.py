"""Start a recipe, which trains a model on your own recordings.

    aaitk new-recipe mylab --corpus-dir recordings/     then edit mylab/corpus.yaml, and run mylab/run.sh
    aaitk new-recipe --from demo mydemo                 a copy of one of aaitk's recipes

The new run.sh works from any folder, with no environment activated. See docs/corpora.md.
"""

import argparse

from aaitk.cli import Plan, add, add_shared, call
from aaitk.errors import AaitkError
from aaitk.pipeline.new_recipe import copies, new_recipe, recipe_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "DIR", "the folder for the new recipe", dest="folder")
    add(parser, "--from", "the recipe to copy; lab is for your data", "lab", dest="original", choices=recipe_names())
    add(parser, "--corpus-dir DIR", "where the recordings are")
    add_shared(parser, "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    if any(args.folder.glob("*")) and not (args.folder / "run.sh").exists() and not args.overwrite:
        raise AaitkError(f"{args.folder} exists and is not an empty folder; choose a new name, or add --overwrite")
    files = copies(args.folder, args.original)
    return Plan(files, [args.original], files.values())


def run(args: argparse.Namespace) -> None:
    call(new_recipe, args)
