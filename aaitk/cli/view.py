"""Show the mouth with the sound, as a web page, a figure or a video.

    aaitk view take.wav --out take.html
    aaitk view take.wav out/take.csv --measured ema.pos --labels take.TextGrid --out take.pdf
    aaitk view learner.wav --compare teacher.wav --out both.html

Without TRAJECTORIES, the audio is inverted with --model. A view shows at most 15 minutes.
"""

import argparse
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.cli import add_channel, add_device, add_overwrite, add_speaker
from aaitk.cli._gesture_options import add_gesture_options
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model
from aaitk.io.emu import sensor_files
from aaitk.io.overwrite import channel_sources, guarded
from aaitk.measures.study import ENVELOPE, Settings

DEFAULT_MODEL = "general"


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
    parser.add_argument("--model", help=f"general, mini, a model file, or hf://OWNER/NAME (default: {DEFAULT_MODEL})")
    add_speaker(parser)
    parser.add_argument("--measured", type=Path, metavar="FILE", help="EMA of the same recording, to compare with")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="a TextGrid, all of whose tiers are shown")
    add_channel(parser)
    parser.add_argument("--start", type=float, default=0.0, metavar="SECONDS", help="show from this time")
    parser.add_argument("--end", type=float, default=math.inf, metavar="SECONDS", help="show up to this time")
    parser.add_argument("--signals", type=names, default=[], metavar="LA,TT_y,TT_speed", help="the signals to plot")
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the recording's name)")
    parser.add_argument("--note", default="", metavar="TEXT", help="a line under the title, such as who speaks")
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
    from aaitk.report.comparing import compared  # --help should not wait for these
    from aaitk.report.scenes import Inverter, Recording, read_scene

    write, inverts = _writer(args.out), not args.trajectories or (args.compare and not args.compare_trajectories)
    _check(args, inverts)
    how = ("tier", "gestures", "alphabet", "threshold", "lowpass", "palate")
    settings = Settings(**{name: getattr(args, name) for name in how})
    model = Inverter(args.model or DEFAULT_MODEL, args.speaker, args.device)
    first = Recording(args.audio, args.trajectories or model, args.measured, args.labels, args.channel)
    first, second = first.part(args.start, args.end), None
    if args.compare:
        second = Recording(args.compare, args.compare_trajectories or model, labels=args.compare_labels)
        second = second.part(args.compare_start, args.compare_end, "--compare-")

    tracks = filter(None, [args.trajectories, args.measured, args.compare_trajectories])
    reads = [find_model(model.name) if inverts else None, args.labels, args.compare, args.compare_labels]
    reads += [Path(args.palate or ENVELOPE), *(file for track in tracks for file in sensor_files(track))]
    sources = [args.audio, *channel_sources(args.channel)]
    with guarded("view", [args.out], sources, reads=reads, overwrite=args.overwrite):
        scene = read_scene(first, settings, args.signals)
        if second:  # a traced palate is the first talker's
            other = read_scene(second, replace(settings, palate=args.palate and ENVELOPE))
            scene = compared(scene, other, one_mouth=first.trajectories is second.trajectories)
        title = scene.title if args.title is None else args.title
        write(replace(scene, title=title, note=" · ".join(filter(None, [args.note, scene.note]))), args.out)
    logging.getLogger(__name__).info("wrote %s", args.out)


def _writer(path: Path) -> Callable[..., None]:
    if path.suffix.lower() in (".html", ".htm"):
        from aaitk.report.page import write_page

        return write_page
    if path.suffix.lower() == ".mp4":
        from aaitk.report.video import write_video

        return write_video
    from aaitk.report.figure import write_figure

    return write_figure


def _check(args: argparse.Namespace, inverts: bool) -> None:
    if args.trajectories and args.trajectories.suffix.lower() in AUDIO_SUFFIXES:
        raise AaitkError(
            f"{args.trajectories} is audio; give one recording first, a second after --compare, "
            "and a model after --model"
        )
    if args.trajectories and args.trajectories.suffix.lower() == ".textgrid":
        raise AaitkError(f"{args.trajectories} holds labels; give it after --labels")
    if (args.model or args.speaker) and not inverts:
        raise AaitkError(
            f"--model and --speaker are for inverting the audio; leave them out, or leave out {args.trajectories}"
        )
    if (args.tier or args.gestures) and not args.labels:
        raise AaitkError("--tier and --gesture are about labels; give a TextGrid with --labels")
    of_second = args.compare_trajectories or args.compare_labels or args.compare_start or args.compare_end < math.inf
    if of_second and not args.compare:
        raise AaitkError("the options of a second recording need its audio; give it with --compare")
