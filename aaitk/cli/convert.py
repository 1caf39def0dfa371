"""Convert EMA files to trajectories in CSV or SSFF: millimetres, x forward, y up, z lateral.

Reads MVIEW and plain .mat, Carstens .pos and text, NDI Wave, EST tracks, EMU's SSFF, X-ray microbeam .txy, CSV and
TSV. The output is unsmoothed, at the file's own rate, and keeps the gaps. It says how the files were read.

    aaitk convert 0023.pos 0023.csv --sensors TT=7,UL=8,LL=9
    aaitk convert sweeps/ out/ --sensors TT=7,UL=8,LL=9 --format ssff
"""

import argparse
import logging
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from aaitk.cli import add_overwrite
from aaitk.config.ema_layout import Axis, EmaLayout, HeadCorrection, Unit
from aaitk.config.loading import validate
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.finding import ema_files_under
from aaitk.ema.head_correction import correct_head, head_frame_of
from aaitk.ema.reading import Reading, as_recorded, read_sweep
from aaitk.errors import AaitkError, counted, naming
from aaitk.io.emu import sensor_files
from aaitk.io.ssff import write_ssff
from aaitk.io.sweep import Sweep
from aaitk.io.trajectory_files import write_csv
from aaitk.storage.atomic import NoRoom
from aaitk.storage.overwrite import guarded, was_written_by

logger = logging.getLogger(__name__)

FORMATS = ("csv", "ssff")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-([xyz]|[\d.]+)$")  # `--forward -x` is a value, not an option
    parser.add_argument("ema_file", metavar="EMA", type=Path, help="a file, or a folder with its subfolders")
    parser.add_argument("out", metavar="OUT", type=Path, help="a .csv or .ssff file; for a folder, a folder")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="default: as OUT's name ends, or else csv")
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
    pose.add_argument("--rest", metavar="FILE", type=Path, help="hold the head as in this sweep (default: the first)")
    pose.add_argument("--bite-plate", metavar="FILE", type=Path, help="rotate to this sweep's occlusal plane")
    head.add_argument("--plate-sensors", metavar="front=10,left=11,right=12", help="their channels in that sweep")
    head.add_argument("--plate-offset", metavar="MM", type=float, help="from the incisors forward to the front sensor")


def run(args: argparse.Namespace) -> int:
    _check_options(args)
    if args.ema_file.is_dir():
        return _convert_folder(args)
    form = _format_of_file(args)
    reads = _read_files([args.ema_file, args.rest, args.bite_plate])
    with guarded("convert", [args.out], [args.ema_file], reads=reads, overwrite=args.overwrite):
        reading = _convert(args, args.ema_file, args.out, form, args.rest)
        track = reading.track
        logger.info("Read %s as %s", args.ema_file, reading.description)
        logger.info("Wrote %s: %d samples of %s", args.out, len(track.values), ", ".join(sensor_positions(track)))
        for doubt in _doubts(reading):
            logger.warning("warning: %s", doubt)
    return 0


def _convert_folder(args: argparse.Namespace) -> int:
    form = args.format or "csv"
    outputs = _outputs_of_folder(args, form)
    reads = _read_files([*outputs, args.rest, args.bite_plate])
    first_sweeps: dict[Path, Path] = {}  # by folder: a visit's sweeps must share one pose of the head
    readings = Counter[str]()
    files = [(out, [source]) for source, out in outputs.items()]
    with guarded("convert", files, reads=reads, overwrite=args.overwrite):
        for source, out in outputs.items():
            try:
                reading = _convert(args, source, out, form, args.rest or first_sweeps.get(source.parent))
            except NoRoom:
                raise
            except (AaitkError, OSError) as error:
                logger.error("aaitk convert: error: %s", naming(source, AaitkError(error)))
                continue
            first_sweeps.setdefault(source.parent, source)
            readings[re.sub(r"[\d.]+(?= Hz)", lambda rate: f"{float(rate[0]):.4g}", reading.description)] += 1
            for doubt in _doubts(reading):
                logger.warning("warning: %s: %s", source, doubt)
    for description, count in readings.items():
        logger.info("Read %s as %s", counted(count, "recording"), description)
    logger.info("Converted %d of %s into %s", readings.total(), counted(len(outputs), "recording"), args.out)
    return int(readings.total() < len(outputs))


def _outputs_of_folder(args: argparse.Namespace, form: str) -> dict[Path, Path]:
    """Each recording -> its output, in the same subfolder. Recordings that share a stem keep their own suffix too."""
    if args.out.suffix.lower()[1:] in FORMATS and not args.out.is_dir():
        raise AaitkError(f"{args.ema_file} is a folder, and {args.out} looks like a file; give a folder to write in")
    top, out = args.ema_file.resolve(), args.out.resolve()
    plate = {file.resolve() for file in _read_files([args.bite_plate])}

    def is_converted(file: Path) -> bool:
        return was_written_by("convert", file)

    def is_earlier_output(file: Path) -> bool:
        if out == top:
            return file.suffix == f".{form}" and is_converted(file)
        return out.is_relative_to(top) and file.resolve().is_relative_to(out)

    found = ema_files_under(args.ema_file, is_converted)
    sources = [file for file in found if file.resolve() not in plate and not is_earlier_output(file)]
    if not sources:
        raise AaitkError(f"{args.ema_file} holds no EMA but earlier outputs or the bite plate's; check the folder")
    stems = Counter(str(file.with_suffix("")).casefold() for file in sources)  # some file systems ignore case
    outputs = {}
    for file in sources:
        name = file.stem if stems[str(file.with_suffix("")).casefold()] == 1 else file.name
        outputs[file] = args.out / file.parent.relative_to(args.ema_file) / f"{name}.{form}"
    return outputs


def _format_of_file(args: argparse.Namespace) -> str:
    ending = args.out.suffix.lower()[1:]
    form = args.format or (ending if ending in FORMATS else "csv")
    if ending not in (form, ""):
        endings = f".{form}" if args.format else ".csv or .ssff"
        raise AaitkError(f"{args.out} would be written as {form.upper()}; end its name with {endings}")
    return form


def _read_files(named: list[Path | None]) -> list[Path]:
    files = [path for path in named if path]
    for path in tuple(files):
        with suppress(AaitkError, OSError):  # reading it will name the fault
            files += sensor_files(path)
    return files


def _convert(args: argparse.Namespace, source: Path, out: Path, form: str, rest: Path | None) -> Reading:
    sweep = read_sweep(source, args.columns if args.columns and args.columns > 1 else None)
    layout = _layout(args)
    if args.bite_plate and not (args.forward or args.up or sweep.forward):
        layout = layout.model_copy(update={"forward": "x", "up": "y"})  # any will do: the plate sets the axes
    reading = as_recorded(source, sweep, layout)
    if args.reference:
        pose = args.bite_plate or rest
        held = read_sweep(pose, layout.columns) if pose else sweep
        reading = _hold_head(args, layout.model_copy(update=reading.axes), pose or source, held, source, reading)
    track = reading.track
    if form == "ssff":
        write_ssff(out, track.values, track.channels, track.rate, track.start)
    else:
        write_csv(out, track.times, track.values, track.channels)
    return reading


def _doubts(reading: Reading) -> list[str]:
    centres = {sensor: centre(path) for sensor, path in sensor_positions(reading.track).items()}
    dead = [f"{sensor} is never measured" for sensor, middle in centres.items() if np.isnan(middle).any()]
    return dead + [doubt.detail for doubt in anatomy_doubts(centres)]


def _layout(args: argparse.Namespace) -> EmaLayout:
    options = {name: getattr(args, name) for name in ("rate", "unit", "forward", "up", "columns")}
    return validate({"sensors": _pairs("--sensors", args.sensors), **options}, EmaLayout, "options")


def _check_options(args: argparse.Namespace) -> None:
    """Before any file is read, so that a folder gets each message once."""
    _layout(args)
    if (args.rest or args.bite_plate) and not args.reference:
        raise AaitkError("--rest and --bite-plate need --reference, the sensors that are fixed to the skull")
    if bool(args.bite_plate) != bool(args.plate_sensors) or (args.plate_offset and not args.bite_plate):
        raise AaitkError("a bite plate needs both --bite-plate FILE and --plate-sensors front=N,left=N,right=N")
    if args.reference:
        _head_correction(args)


def _head_correction(args: argparse.Namespace) -> HeadCorrection:
    plate = _pairs("--plate-sensors", args.plate_sensors)
    given = {
        "reference": list(dict.fromkeys(args.reference.replace(",", " ").split())),
        "bite_plate": {**plate, "offset_mm": args.plate_offset or 0} if plate else None,
    }
    return validate(given, HeadCorrection, "options")


def _hold_head(
    args: argparse.Namespace, layout: EmaLayout, pose: Path, sweep: Sweep, source: Path, reading: Reading
) -> Reading:
    """`sweep` is that of the file `pose`, and `reading` that of `source`."""
    settings = _head_correction(args)
    references = {name: layout.sensors.get(name, name) for name in settings.reference}
    frame = head_frame_of(pose, sweep, layout, references, settings.bite_plate)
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
