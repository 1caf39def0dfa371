"""Put several systems' scores in one table, with significance tests.

    aaitk compare exp/light exp/fast general.json --out comparison

Runs that differ only in their seed or fold share a row. Each row is tested against the first, allowing for
other speakers, texts and seeds.
"""

import argparse
from pathlib import Path

from aaitk.cli import Plan, add, add_shared
from aaitk.errors import AaitkError
from aaitk.pipeline.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "EXP...", "scored experiments' folders, or JSON files from `aaitk score`", dest="paths", type=Path)
    add(parser, "--set NAME", "the set to compare on, such as valid (default: the first test set)")
    add(parser, "--protocol", "how the scores were taken; see docs/scoring.md", "strict", choices=["strict", "paper"])
    add(parser, "--against [ROWS:]ROW...", "test against ROW instead; ROWS, like 'hier_*', limits it to those", [])
    add(parser, "--pool ROWS...", "take the rows that match a pattern, like 'sparc_*', for seeds of one system", [])
    add(parser, "--out DIR", "also write RESULTS.md and comparison.png here")
    add(parser, "--trajectories TT_x,TT_y", "also draw these channels of one utterance, in the folder of --out")
    add_shared(parser, "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    names = ["RESULTS.md", "comparison.png", *["trajectories.png"] * bool(args.trajectories)] if args.out else []
    return Plan([args.out / name for name in names], args.paths)


def run(args: argparse.Namespace) -> None:
    comparison = Comparison(args.paths, args.set, args.protocol, args.pool)
    if args.trajectories and not (args.out and all(run.experiment for run in comparison.runs)):
        raise AaitkError("--trajectories draws experiments, and no file of scores, in the folder of --out DIR")
    markdown = comparison.markdown({rows or "*": row for rows, _, row in (a.rpartition(":") for a in args.against)})
    print(markdown, end="")
    if args.out:
        comparison.save(args.out, markdown)
    if args.trajectories:
        from aaitk.pipeline.evaluation import draw_example  # matplotlib is slow to import

        shown = {row.label: each for row in comparison.rows if (each := row.runs[0].experiment)}
        draw_example(args.out / "trajectories.png", shown, comparison.runs[0].set_name, args.trajectories.split(","))
