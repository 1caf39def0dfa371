"""Do one task of a stage, or of `aaitk invert` (they call this through the launcher)."""

import argparse
import os
from pathlib import Path

from aaitk.cli import add
from aaitk.pipeline.stages import WORK, do_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=[*WORK, "invert"])
    add(parser, "LISTING", "the list of jobs", type=Path)
    add(parser, "NUMBER", "which of them, from 1", type=int)


def run(args: argparse.Namespace) -> None:
    os.environ["TQDM_DISABLE"] = "1"  # the output is a log, which libraries' progress bars would fill
    if args.kind == "invert":
        from aaitk.inference.bulk import parts

        parts.do_job(args.listing, args.number)
    else:
        do_job(args.kind, args.listing, args.number)
