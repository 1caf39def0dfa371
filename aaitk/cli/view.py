"""Show trajectories beside their audio: a page that plays, or a figure for a paper.

    aaitk view take.wav out/take.csv --out take.html
    aaitk view take.wav out/take.csv --measured ema.csv --labels take.TextGrid --out take.pdf

Columns named like TT_x_sd are drawn as error bands. A view shows at most 120 s.
"""

import argparse
import logging
import math
from pathlib import Path

from aaitk.errors import AaitkError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path)
    parser.add_argument("trajectories", type=Path, help="a CSV file from aaitk invert or aaitk convert")
    parser.add_argument("--out", type=Path, required=True, help="a name that ends in .html, .png, .pdf or .svg")
    parser.add_argument("--measured", type=Path, metavar="CSV", help="EMA to compare with, from aaitk convert")
    parser.add_argument("--labels", type=Path, metavar="TEXTGRID", help="phone labels")
    parser.add_argument("--tier", help="the tier of --labels (default: the phone tier, or the only one)")
    parser.add_argument("--channel", type=int, help="audio channel, from 1 (default: the first that is not silent)")
    parser.add_argument("--start", type=float, default=0.0, metavar="SECONDS", help="show from this time")
    parser.add_argument("--end", type=float, default=math.inf, metavar="SECONDS", help="show up to this time")
    parser.add_argument("--title", help="default: the audio file's name")
    parser.add_argument("--note", default="", help="a line beside the title, such as whose mouth it is")


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from aaitk.align.label_files import read_tier_for
    from aaitk.report.scene_files import read_scene

    if args.out.suffix.lower() in (".html", ".htm"):
        from aaitk.report.page import write_page as write
    else:
        from aaitk.report.figure import write_figure as write
    if not 0 <= args.start < args.end:
        raise AaitkError(f"--start {args.start:g} must be at least 0 and before --end {args.end:g}")

    phones = read_tier_for(args.audio, args.labels, args.tier, may_stop_early=True) if args.labels else None
    scene = read_scene(args.audio, args.trajectories, args.measured, args.channel, args.start, args.end)
    write(
        replace(scene, title=scene.title if args.title is None else args.title, note=args.note, phones=phones), args.out
    )
    logging.getLogger(__name__).info("wrote %s", args.out)
