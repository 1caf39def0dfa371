"""Show the mouth with the sound, as a web page, a figure or a video.

    aaitk view take.wav --out take.html
    aaitk view take.wav out/take.csv --measured ema.pos --labels take.TextGrid --out take.pdf
    aaitk view learner.wav --compare teacher.wav --out both.html

Without TRAJECTORIES, the audio is inverted with --model. A view shows at most 15 minutes.
"""

import argparse
import math
from dataclasses import asdict

from aaitk.cli import add, add_shared, call, words
from aaitk.cli._ema_options import add_gesture_options, add_reading_options, reader_from
from aaitk.measures.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "AUDIO", "the recording")
    tracks = add(parser, "[TRAJECTORIES]", "a file from aaitk invert, or an EMA file", dest="trajectories")
    tracks.required = False  # with nargs="?", argparse would not find it after an option
    add(parser, "--out FILE", "a page (.html), a video (.mp4), or a figure (.png, .pdf or .svg)", required=True)
    add(parser, "--model MODEL", "general (the default), mini, a model file, or hf://OWNER/NAME")
    add(parser, "--measured FILE", "EMA of the same recording, to compare with")
    add(parser, "--labels FILE", "a TextGrid (default: the one beside the audio)")
    add(parser, "--start SECONDS", "show from this time", 0.0)
    add(parser, "--end SECONDS", "show up to this time", math.inf)
    add(parser, "--signals LA,TT_y,TT_speed", "the signals to plot", [], type=words)
    add(parser, "--title TEXT", "the heading (default: the recording's name)")
    add(parser, "--note TEXT", "a line under the title, such as who speaks", "")
    add(parser, "--no-model-note", "do not say where the movements come from", dest="model_note", action="store_false")
    add_shared(parser, "--speaker", "--channel", "--overwrite", "--device")
    add_reading_options(parser, compact=True)
    how = parser.add_argument_group("gestures and constrictions, as in aaitk measure")
    add_gesture_options(how)
    second = parser.add_argument_group("a second recording")
    add(second, "--compare AUDIO", "a recording to show with the first, such as a teacher's")
    add(second, "--compare-trajectories FILE", "its trajectories (default: inverted with --model)")
    add(second, "--compare-labels FILE", "its TextGrid")
    add(second, "--compare-start SECONDS", "show it from this time", 0.0)
    add(second, "--compare-end SECONDS", "show it up to this time", math.inf)


def run(args: argparse.Namespace) -> None:
    from aaitk.report.viewing import view  # --help should not wait for it

    call(view, args, ema=reader_from(args), **asdict(call(Settings, args)))
