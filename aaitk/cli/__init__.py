"""One module per subcommand."""

import argparse


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """For every command that writes a file. It goes to `aaitk.io.overwrite.guarded`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that were edited, or made from something else"
    )
