"""Show trajectories beside their audio: a page that plays, or a figure for a paper.

    aaitk view take.wav --out take.html
    aaitk view take.wav out/take.csv --measured ema.csv --labels take.TextGrid --out take.pdf

Without TRAJECTORIES, the audio is inverted with --model. Columns named like TT_x_sd are drawn as error bands.
A view shows at most 120 s.
"""

import argparse
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from aaitk.cli import add_device, add_overwrite
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model
from aaitk.storage.overwrite import channel_sources, guarded

if TYPE_CHECKING:
    from aaitk.trajectories import Trajectories

DEFAULT_MODEL = "general"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, metavar="AUDIO")
    # With nargs="?", argparse would not find it after an option.
    parser.add_argument(
        "trajectories", type=Path, metavar="[TRAJECTORIES]", help="a CSV file from aaitk invert or aaitk convert"
    ).required = False
    parser.add_argument("--out", type=Path, required=True, help="a name that ends in .html, .png, .pdf or .svg")
    parser.add_argument("--model", help=f"mini, a model file, or hf://OWNER/NAME (default: {DEFAULT_MODEL})")
    parser.add_argument("--speaker", metavar="NAME", help="a speaker that the model was trained on (default: unknown)")
    parser.add_argument("--measured", type=Path, metavar="CSV", help="EMA to compare with, from aaitk convert")
    parser.add_argument("--labels", type=Path, metavar="TEXTGRID", help="phone labels")
    parser.add_argument("--tier", help="the tier of --labels (default: the phone tier, or the only one)")
    parser.add_argument("--channel", type=int, help="audio channel, from 1 (default: the one with the speech)")
    parser.add_argument("--start", type=float, default=0.0, metavar="SECONDS", help="show from this time")
    parser.add_argument("--end", type=float, default=math.inf, metavar="SECONDS", help="show up to this time")
    parser.add_argument("--title", help="default: the audio file's name")
    parser.add_argument("--note", default="", help="a line beside the title, such as whose mouth it is")
    add_overwrite(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from aaitk.align.label_files import read_tier_for
    from aaitk.audio.reading import AUDIO_SUFFIXES
    from aaitk.report.scene_files import read_scene

    if args.out.suffix.lower() in (".html", ".htm"):
        from aaitk.report.page import write_page as write
    else:
        from aaitk.report.figure import write_figure as write
    if args.trajectories and args.trajectories.suffix.lower() in AUDIO_SUFFIXES:
        raise AaitkError(
            f"{args.trajectories} is audio, and must come first; view takes one recording, and a model after --model"
        )
    if not 0 <= args.start < args.end:
        raise AaitkError(f"--start {args.start:g} must be at least 0 and before --end {args.end:g}")
    if args.trajectories and (args.model or args.speaker):
        raise AaitkError(
            f"--model and --speaker are for inverting the audio; leave them out, or leave out {args.trajectories}"
        )

    phones = read_tier_for(args.audio, args.labels, args.tier, may_stop_early=True) if args.labels else None
    model_file = None if args.trajectories else find_model(args.model or DEFAULT_MODEL)
    reads = [model_file, args.trajectories, args.measured, args.labels]
    sources = [args.audio, *channel_sources(args.channel)]
    with guarded("view", [args.out], sources, reads=reads, overwrite=args.overwrite):
        trajectories, origin = _inversion(args, model_file) if model_file else (args.trajectories, "")
        scene = read_scene(args.audio, trajectories, args.measured, args.channel, args.start, args.end)
        title, note = scene.title if args.title is None else args.title, f"{args.note} {origin}".strip()
        write(replace(scene, title=title, note=note, phones=phones), args.out)
    logging.getLogger(__name__).info("wrote %s", args.out)


def _inversion(args: argparse.Namespace, model_file: Path) -> tuple[Callable[[], "Trajectories"], str]:
    """What inverts the whole recording, so that a part shows the numbers of `aaitk invert`; and the page's note."""
    from aaitk.inference.model import AVERAGE, Model

    model, name = Model.load(model_file, args.device), args.model or DEFAULT_MODEL
    if model.card.system.needs_transcripts:
        raise AaitkError(
            f"{name} must be told what was said; run `aaitk invert`, and give its CSV file to `aaitk view`"
        )
    model.card.warn_if_synthetic()
    shown = model_file.name if model_file == Path(name) else name  # a page is shared, so it names no folder
    mouth = model.describe_mouth(model.speaker_named(args.speaker) if args.speaker else AVERAGE)
    note = f"Predicted from the audio by the model {shown}. Millimetres are in {mouth}."
    note += " It shows what typically makes this sound." * model.card.unmeasured
    note += " The model was trained on synthetic speech." * model.card.synthetic
    return lambda: model.invert(args.audio, speaker=args.speaker, channel=args.channel), note
