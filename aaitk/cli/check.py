"""Look for bad EMA, audio and labels in a data directory.

    aaitk check data/all --out quality

It prints a short summary, and changes nothing in the directory. With --out it also writes every finding, the
unusable stretches, and a picture of each speaker's sensors. To make a data directory, see `aaitk new-recipe`.
"""

import argparse

from aaitk.cli import add, add_shared
from aaitk.report.quality_plots import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "DATA_DIR", "a data directory, such as a recipe's data/all")
    add(parser, "--out DIR", "the folder for summary.txt, findings.csv, utt2masked and the pictures")
    add_shared(parser, "--overwrite")


def run(args: argparse.Namespace) -> None:
    print(check(args.data_dir, args.out, overwrite=args.overwrite).summary())
    if args.out:
        print(f"Every finding, the masks and the pictures are in {args.out}")
