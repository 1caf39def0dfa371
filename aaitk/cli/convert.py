"""Convert an EMA file to a trajectory CSV: millimetres, x forward, y up, z lateral.

Reads MVIEW and plain .mat, Carstens .pos and text, NDI Wave, EST tracks, CSV and TSV. The output is
unsmoothed, at the file's own rate, with gaps as empty cells. It says how the file was read.

    aaitk convert 0023.pos 0023.csv --sensors TT=7,UL=8,LL=9
"""

import argparse
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from aaitk.cli import add_overwrite
from aaitk.config.ema_layout import Axis, EmaLayout, HeadCorrection, Unit
from aaitk.config.loading import validate
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.head_correction import correct_head, head_frame_of
from aaitk.ema.reading import Reading, as_recorded, read_sweep
from aaitk.errors import AaitkError
from aaitk.io.sweep import Sweep
from aaitk.io.trajectory_files import write_csv
from aaitk.storage.overwrite import guarded

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-([xyz]|[\d.]+)$")  # `--forward -x` is a value, not an option
    parser.add_argument("ema_file", metavar="EMA_FILE", type=Path)
    parser.add_argument("out", metavar="OUT.csv", type=Path)
    parser.add_argument("--sensors", metavar="TT=7,UL=8", help="channel numbers (from 1) or names; default: all")
    add_overwrite(parser)

    layout = parser.add_argument_group("where the file does not say")
    layout.add_argument("--rate", metavar="HZ", type=float)
    layout.add_argument("--unit", choices=get_args(Unit))
    layout.add_argument("--forward", choices=get_args(Axis), help="the file's axis that points out of the mouth")
    layout.add_argument("--up", choices=get_args(Axis))
    layout.add_argument("--columns", metavar="N", type=int, help="values per sensor, in a matrix without a header")

    head = parser.add_argument_group("head correction, for raw recordings")
    head.add_argument("--reference", metavar="A,B,C", help="three or more of the sensors, fixed to the skull")
    pose = head.add_mutually_exclusive_group()
    pose.add_argument("--rest", metavar="FILE", type=Path, help="hold the head as in this sweep (default: EMA_FILE)")
    pose.add_argument("--bite-plate", metavar="FILE", type=Path, help="rotate to this sweep's occlusal plane")
    head.add_argument("--plate-sensors", metavar="front=10,left=11,right=12", help="their channels in that sweep")
    head.add_argument("--plate-offset", metavar="MM", type=float, help="from the incisors forward to the front sensor")


def run(args: argparse.Namespace) -> None:
    _check_options(args)
    with guarded("convert", [args.out], [args.ema_file], reads=[args.rest, args.bite_plate], overwrite=args.overwrite):
        _convert(args)


def _convert(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in ("rate", "unit", "forward", "up", "columns")}
    sweep = read_sweep(args.ema_file, args.columns if args.columns and args.columns > 1 else None)
    if args.bite_plate and not (args.forward or args.up or sweep.forward):
        options |= {"forward": "x", "up": "y"}  # leaves the axes as they are: the plate sets them
    layout = validate({"sensors": _pairs("--sensors", args.sensors), **options}, EmaLayout, "options")
    reading = as_recorded(args.ema_file, sweep, layout)
    if args.reference:
        reading = _hold_head(args, layout.model_copy(update=reading.axes), sweep, reading)

    track = reading.track
    write_csv(args.out, track.times, track.values, track.channels)
    centres = {sensor: centre(path) for sensor, path in sensor_positions(track).items()}
    logger.info("Read %s as %s", args.ema_file, reading.description)
    logger.info("Wrote %s: %d samples of %s", args.out, len(track.values), ", ".join(centres))
    dead = [f"{sensor} is never measured" for sensor, middle in centres.items() if np.isnan(middle).any()]
    for doubt in dead + [doubt.detail for doubt in anatomy_doubts(centres)]:
        logger.warning("warning: %s", doubt)


def _check_options(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() not in (".csv", ""):
        raise AaitkError(f"{args.out} would be written as CSV; end its name with .csv")
    if (args.rest or args.bite_plate) and not args.reference:
        raise AaitkError("--rest and --bite-plate need --reference, the sensors that are fixed to the skull")
    if bool(args.bite_plate) != bool(args.plate_sensors) or (args.plate_offset and not args.bite_plate):
        raise AaitkError("a bite plate needs both --bite-plate FILE and --plate-sensors front=N,left=N,right=N")


def _hold_head(args: argparse.Namespace, layout: EmaLayout, sweep: Sweep, reading: Reading) -> Reading:
    plate = _pairs("--plate-sensors", args.plate_sensors)
    given = {
        "reference": list(dict.fromkeys(args.reference.replace(",", " ").split())),
        "bite_plate": {**plate, "offset_mm": args.plate_offset or 0} if plate else None,
    }
    settings = validate(given, HeadCorrection, "options")
    if pose := args.bite_plate or args.rest:
        sweep = read_sweep(pose, layout.columns)
    references = {name: layout.sensors.get(name, name) for name in settings.reference}
    frame = head_frame_of(pose or args.ema_file, sweep, layout, references, settings.bite_plate)
    held = "turned to the bite plate's axes" if plate else "corrected for head motion"
    track = correct_head(reading.track, frame, args.ema_file)
    return replace(reading, track=track, description=f"{reading.description}; then {held}")


def _pairs(option: str, text: str | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in filter(None, map(str.strip, (text or "").split(","))):
        name, equals, source = (part.strip() for part in item.partition("="))
        if name in pairs or not name or (equals and not source):
            raise AaitkError(
                f"{option}: cannot use {item!r}; give each name once, as NAME=CHANNEL, with commas between"
            )
        pairs[name] = source or name
    return pairs
