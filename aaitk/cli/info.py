"""Show what a model was trained on, its speakers, channels and size, and its scores."""

import argparse
from pathlib import Path

from aaitk.report.model_summary import summarise_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="model.safetensors, or a file from aaitk export")


def run(args: argparse.Namespace) -> None:
    print(summarise_model(args.model))
