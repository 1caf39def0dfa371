"""The options that say how to read EMA files and hold the head still, for `convert` and `clean`."""

import argparse
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from aaitk.config.ema_layout import Axis, BitePlate, EmaLayout, HeadCorrection, Unit
from aaitk.config.loading import validate
from aaitk.ema.head_correction import correct_head, head_frame_of, named_references, turn_to_plate, without_sensors
from aaitk.ema.reading import Reading, as_recorded, read_sweep
from aaitk.errors import AaitkError
from aaitk.io.emu import sensor_files
from aaitk.io.sweep import Sweep

BY_DEVICE = "device"  # as the reference: it has made the sensors relative to the head


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-([xyz]|[\d.]+)$")  # `--forward -x` is a value, not an option
    parser.add_argument(
        "--sensors",
        metavar="TT=7,UL=8",
        help="each sensor's channel: its number, from 1, or its name in the file (default: all channels)",
    )

    layout = parser.add_argument_group("what the file holds, if it does not say so itself")
    layout.add_argument("--rate", metavar="HZ", type=float, help="samples a second")
    layout.add_argument("--unit", choices=get_args(Unit), help="the unit of the positions")
    layout.add_argument("--forward", choices=get_args(Axis), help="the file's axis that points out of the mouth")
    layout.add_argument("--up", choices=get_args(Axis), help="the file's axis that points up")
    layout.add_argument(
        "--columns", metavar="N", type=int, help="how many values each sensor has, in a matrix without a header"
    )

    head = parser.add_argument_group("head correction, for raw recordings")
    head.add_argument(
        "--reference",
        metavar="1,2,3",
        help=f"three or more sensors on the skull, by channel or by name; or `{BY_DEVICE}`, if the device has removed "
        "head movement",
    )
    pose = head.add_mutually_exclusive_group()
    pose.add_argument("--rest", metavar="FILE", type=Path, help="hold the head as in this sweep (default: the first)")
    pose.add_argument(
        "--bite-plate", metavar="FILE", type=Path, help="a sweep with a bite plate, which sets the axes and the origin"
    )
    head.add_argument(
        "--plate-sensors", metavar="front=10,left=11,right=12", help="the channels of the plate's sensors"
    )
    head.add_argument(
        "--plate-offset",
        metavar="MM",
        type=float,
        help="how far the plate's front sensor is in front of the incisors (default: 0)",
    )


def files_read_for(named: list[Path | None]) -> list[Path]:
    files = [path for path in named if path]
    for path in tuple(files):
        with suppress(AaitkError, OSError):  # reading it will name the fault
            files += sensor_files(path)
    return files


def read_as_told(args: argparse.Namespace, source: Path, rest: Path | None) -> Reading:
    """Without a bite plate, the head is held as in `rest`, or else as in `source` itself."""
    sweep = read_sweep(source, args.columns if args.columns and args.columns > 1 else None)
    layout = layout_of(args)
    if args.bite_plate and not (args.forward or args.up or sweep.forward):
        layout = layout.model_copy(update={"forward": "x", "up": "y"})  # any will do: the plate sets the axes
    references = references_of(args)
    unnamed = {name: channel for name, channel in references.items() if layout.sensors and name not in layout.sensors}
    reading = as_recorded(source, sweep, layout.model_copy(update={"sensors": {**layout.sensors, **unnamed}}))
    if args.reference:
        pose = args.bite_plate or rest
        held = read_sweep(pose, layout.columns) if pose else sweep
        reading = _hold_head(args, layout.model_copy(update=reading.axes), pose or source, held, source, reading)
        reading = replace(reading, track=without_sensors(reading.track, unnamed))
    return reading


def references_of(args: argparse.Namespace) -> dict[str, int | str]:
    """Each reference sensor's name, and its channel in the file."""
    if not args.reference or args.reference == BY_DEVICE:
        return {}
    given = _head_correction(args).reference
    if sensors := layout_of(args).sensors:
        return named_references(sensors, given)
    return {f"ch{name}" if name.isdigit() else name: name for name in given}


def layout_of(args: argparse.Namespace) -> EmaLayout:
    options = {name: getattr(args, name) for name in ("rate", "unit", "forward", "up", "columns")}
    return validate({"sensors": _pairs("--sensors", args.sensors), **options}, EmaLayout, "options")


def check_reading_options(args: argparse.Namespace) -> None:
    """Before any file is read, so that a folder gets each message once."""
    layout_of(args)
    if (args.rest or args.bite_plate) and not args.reference:
        raise AaitkError("--rest and --bite-plate need --reference, the sensors that are fixed to the skull")
    if bool(args.bite_plate) != bool(args.plate_sensors) or (args.plate_offset and not args.bite_plate):
        raise AaitkError("a bite plate needs both --bite-plate FILE and --plate-sensors front=N,left=N,right=N")
    if args.reference == BY_DEVICE:
        if not args.bite_plate:
            raise AaitkError(f"--reference {BY_DEVICE} leaves nothing to do without --bite-plate; leave it out")
        validate(_plate(args), BitePlate, "options")
    elif args.reference:
        _head_correction(args)


def _plate(args: argparse.Namespace) -> dict[str, object]:
    corners = _pairs("--plate-sensors", args.plate_sensors)
    return {**corners, "offset_mm": args.plate_offset or 0} if corners else {}


def _head_correction(args: argparse.Namespace) -> HeadCorrection:
    given = {
        "reference": list(dict.fromkeys(args.reference.replace(",", " ").split())),
        "bite_plate": _plate(args) or None,
    }
    return validate(given, HeadCorrection, "options")


def _hold_head(
    args: argparse.Namespace, layout: EmaLayout, pose: Path, sweep: Sweep, source: Path, reading: Reading
) -> Reading:
    """`sweep` is that of the file `pose`, and `reading` that of `source`."""
    if args.reference == BY_DEVICE:
        track = turn_to_plate(reading.track, pose, sweep, layout, validate(_plate(args), BitePlate, "options"))
        return replace(reading, track=track, description=f"{reading.description}; then turned to the bite plate's axes")
    settings = _head_correction(args)
    frame = head_frame_of(pose, sweep, layout, references_of(args), settings.bite_plate)
    held = "turned to the bite plate's axes" if settings.bite_plate else "corrected for head motion"
    track = correct_head(reading.track, frame, source)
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
