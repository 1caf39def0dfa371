"""Run jobs here or on Slurm, as Kaldi's run.pl and slurm.pl do.

    aaitk run [options] [JOB=1:N] LOG COMMAND...
    aaitk run JOB=1:4 log/count.JOB.log sort part.JOB \\| uniq -c

Each task's number replaces JOB in the log's path and in the command, which bash runs with pipefail.

  --backend NAME     local (the default) or slurm
  --num-threads N    threads for each task (default 1)
  --max-jobs-run N   most tasks at once (local default: cores / threads, or 1 with --gpu)
  --gpu N            GPUs for each task, on each node
  --mem 4G, --time 2:00:00, --partition NAME
                     what to ask Slurm for; the local back end ignores them
  --num-nodes N      Slurm: run the command once on each of N nodes
  --overwrite        replace LOG even if it is not a launcher's log
  --config FILE      Slurm: the option map (default: conf/slurm.conf, else $AAITK_SLURM_CONF, else the template's)
"""

import argparse

from aaitk.errors import AaitkError
from aaitk.launch.local import run_locally
from aaitk.launch.logs import check_replaceable, describe_failure
from aaitk.launch.process import deferred_stop
from aaitk.launch.request import parse_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Kaldi's grammar admits any option, so argparse must take none of the words for one of its own.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    if args.words in (["-h"], ["--help"], ["--backend", "slurm", "--help"]):
        print(__doc__)
        return
    request = parse_request(args.words)
    backend = request.options.get("backend", "local")
    if backend not in ("local", "slurm"):
        raise AaitkError(f"there is no back end {backend!r}; choose local or slurm")
    overwrite = request.options.pop("overwrite", "false") == "true"
    tasks = request.tasks()
    for task in tasks:
        check_replaceable(task.log, task.command, overwrite)
    with deferred_stop() as stop:
        if backend == "slurm":
            from aaitk.launch.slurm import run_on_slurm  # local jobs start sooner without its imports

            succeeded = run_on_slurm(request, stop)
        else:
            succeeded = run_locally(request, stop)
    if failed := {task.number: task.log for task in tasks if task.number not in succeeded}:
        raise AaitkError(describe_failure(failed, len(tasks)))
