"""Show a model's channels, speakers, training data and scores."""

import argparse

from aaitk.cli import add_shared
from aaitk.inference.lookup import find_model
from aaitk.report.model_summary import summarise_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "MODEL")


def run(args: argparse.Namespace) -> None:
    print(summarise_model(find_model(args.model)))
