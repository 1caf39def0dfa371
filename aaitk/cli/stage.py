"""Run one of a recipe's stages (run.sh calls this; see its --help).

`check` only tests the options, so that a mistake costs no waiting.
"""

import argparse
from pathlib import Path

from aaitk.pipeline.experiment import Resources
from aaitk.pipeline.plan import Request
from aaitk.pipeline.recipe import run_stage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", choices=["check", *"02345678"])
    for name in ("recipe-dir", "work-dir"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name in ("conf", "train-set", "valid-set", "test-sets"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("set", "sweep"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("tag", "split", *Resources.model_fields):
        parser.add_argument(f"--{name.replace('_', '-')}", default="")


def run(args: argparse.Namespace) -> None:
    sets = args.train_set, args.valid_set, args.test_sets.replace(",", " ").split()
    request = Request(args.recipe_dir, args.work_dir, args.conf, args.set, args.sweep, args.tag, *sets)
    resources = {name: getattr(args, name) for name in Resources.model_fields if getattr(args, name)}
    run_stage(args.stage, request, args.split, resources)
