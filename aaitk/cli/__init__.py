"""One module per subcommand."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    """For every command that takes a model. `aaitk.inference.lookup.find_model` gives its file."""
    parser.add_argument("model", metavar="MODEL", help="general, mini, a model file, or hf://OWNER/NAME")


def add_device(parser: argparse.ArgumentParser) -> None:
    """For every command that runs a network. It goes to `Model.load`, which checks it."""
    parser.add_argument("--device", default="cpu", metavar="cpu|cuda|mps", help="where the network runs (default: cpu)")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """For every command that writes a file. It goes to `aaitk.storage.overwrite.guarded`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that were edited, or made from something else"
    )
