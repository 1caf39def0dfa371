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

from aaitk.launch.launcher import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Kaldi's grammar admits any option, so argparse must take none of the words for one of its own.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    if args.words in (["-h"], ["--help"], ["--backend", "slurm", "--help"]):
        print(__doc__)
    else:
        launch(args.words)
