"""Put several systems' scores in one table, with significance tests.

    aaitk compare exp/light exp/fast general.json --out comparison

Runs that differ only in their seed or fold share a row. Each row is tested against the first, allowing for
other speakers, texts and seeds.
"""

import argparse
from pathlib import Path

from aaitk.cli import Plan, add, add_overwrite
from aaitk.errors import AaitkError
from aaitk.pipeline.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(
        parser,
        "EXP...",
        "experiment folders that stage 8 has scored, or JSON files from `aaitk score`",
        dest="experiments",
        type=Path,
    )
    add(parser, "--set NAME", "the set to compare on, such as valid (default: the first test set)")
    add(parser, "--protocol", "how the scores were taken; see docs/scoring.md", "strict", choices=["strict", "paper"])
    add(
        parser,
        "--against [ROWS:]ROW...",
        "test against ROW instead; with ROWS, a pattern like 'hier_*', only for those rows",
        [],
    )
    add(parser, "--pool ROWS...", "take the rows that match a pattern, like 'sparc_*', for seeds of one system", [])
    add(parser, "--out DIR", "also write RESULTS.md and comparison.png here")
    add(parser, "--trajectories TT_x,TT_y", "also draw these channels of one utterance, in the folder of --out")
    add_overwrite(parser)


def plan(args: argparse.Namespace) -> Plan:
    names = ["RESULTS.md", "comparison.png", *["trajectories.png"] * bool(args.trajectories)] if args.out else []
    return Plan([args.out / name for name in names], args.experiments)


def run(args: argparse.Namespace) -> None:
    if args.trajectories and not args.out:
        raise AaitkError("--trajectories needs --out DIR to draw in")
    comparison = Comparison(args.experiments, args.set, args.protocol, args.pool)
    experiments = {row.label: experiment for row in comparison.rows if (experiment := row.runs[0].experiment)}
    if args.trajectories and len(experiments) < len({row.label for row in comparison.rows}):
        raise AaitkError("--trajectories draws experiments, and a file of scores holds none; leave one of them out")
    markdown = comparison.markdown({rows or "*": row for rows, _, row in (a.rpartition(":") for a in args.against)})
    print(markdown, end="")
    if args.out:
        comparison.save(args.out, markdown)
    if args.trajectories:
        from aaitk.pipeline.pictures import draw_example

        draw_example(
            args.out / "trajectories.png", experiments, comparison.runs[0].set_name, args.trajectories.split(",")
        )
