"""Do one task of a stage, or of `aaitk invert` (they call this through the launcher)."""

import argparse
import os
from pathlib import Path

from aaitk.cli import add
from aaitk.pipeline.jobs import WORK, do_job, read_job
from aaitk.pipeline.torchrun import torchrun_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "--torchrun", "start the job's processes on this node")
    parser.add_argument("kind", choices=[*WORK, "invert"])
    add(parser, "LISTING", "the list of jobs", type=Path)
    add(parser, "NUMBER", "which of them, from 1", type=int)


def run(args: argparse.Namespace) -> None:
    os.environ["TQDM_DISABLE"] = "1"  # the output is a log, which libraries' progress bars would fill
    if args.kind == "invert":
        from aaitk.inference.bulk import parts

        parts.do_job(args.listing, args.number)
        return
    job = read_job(args.listing, args.number)
    if args.torchrun:
        command = torchrun_command(job.resources, ["job", args.kind, str(args.listing), str(args.number)])
        os.execv(command[0], command)
    do_job(args.kind, job)
