"""Show the mouth with the sound, as a web page, a figure or a video.

    aaitk view take.wav --out take.html
    aaitk view take.wav out/take.csv --measured ema.pos --labels take.TextGrid --out take.pdf
    aaitk view learner.wav --compare teacher.wav --out both.html

Without TRAJECTORIES, the audio is inverted with --model. A view shows at most 15 minutes.
"""

import argparse
import math
from dataclasses import fields
from pathlib import Path

from aaitk.cli import add_channel, add_device, add_overwrite, add_speaker
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.cli._gesture_options import add_gesture_options
from aaitk.ema.reader import EmaReader


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, metavar="AUDIO", help="the recording")
    # With nargs="?", argparse would not find it after an option.
    parser.add_argument(
        "trajectories", type=Path, metavar="[TRAJECTORIES]", help="a file from aaitk invert, or an EMA file"
    ).required = False
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a page that plays (.html), a video (.mp4), or a figure (.png, .pdf or .svg)",
    )
    parser.add_argument("--model", help="general (the default), mini, a model file, or hf://OWNER/NAME")
    add_speaker(parser)
    parser.add_argument("--measured", type=Path, metavar="FILE", help="EMA of the same recording, to compare with")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="a TextGrid (default: the one beside the audio)")
    add_channel(parser)
    parser.add_argument("--start", type=float, default=0.0, metavar="SECONDS", help="show from this time")
    parser.add_argument("--end", type=float, default=math.inf, metavar="SECONDS", help="show up to this time")
    parser.add_argument("--signals", type=names, default=[], metavar="LA,TT_y,TT_speed", help="the signals to plot")
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the recording's name)")
    parser.add_argument("--note", default="", metavar="TEXT", help="a line under the title, such as who speaks")
    parser.add_argument(
        "--no-model-note", dest="model_note", action="store_false", help="do not say where the trajectories come from"
    )
    add_reading_options(parser, compact=True)
    add_overwrite(parser)
    add_device(parser)
    how = parser.add_argument_group("gestures and constrictions, as in aaitk measure")
    add_gesture_options(how)
    second = parser.add_argument_group("a second recording")
    second.add_argument(
        "--compare",
        type=Path,
        metavar="AUDIO",
        help="a recording to show with the first, such as a teacher's beside a learner's",
    )
    second.add_argument(
        "--compare-trajectories", type=Path, metavar="FILE", help="its trajectories (default: inverted with --model)"
    )
    second.add_argument("--compare-labels", type=Path, metavar="FILE", help="its TextGrid")
    second.add_argument("--compare-start", type=float, default=0.0, metavar="SECONDS", help="show it from this time")
    second.add_argument(
        "--compare-end", type=float, default=math.inf, metavar="SECONDS", help="show it up to this time"
    )


def run(args: argparse.Namespace) -> None:
    from aaitk.report.viewing import view  # --help should not wait for it

    of_ema = {each.name for each in fields(EmaReader)}
    view(**{name: value for name, value in vars(args).items() if name not in of_ema}, ema=reader_from(args))
