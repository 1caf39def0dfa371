"""Convert EMA files to CSV, or to SSFF for emuR.

Reads MVIEW and plain .mat, Carstens .pos and text, NDI Wave, EST tracks, EMU's SSFF, X-ray microbeam .txy, CSV and
TSV. The output is in millimetres, with x forward, y up and z to the right. It is not smoothed, and keeps the file's
rate and gaps. See docs/ema-files.md.

    aaitk convert 0023.pos 0023.csv --sensors TT=7,UL=8,LL=9
    aaitk convert sweeps/ out/ --sensors TT=7,UL=8,LL=9 --format ssff
"""

import argparse
import logging
import re
from collections import Counter
from pathlib import Path

import numpy as np

from aaitk.cli import add_overwrite
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.finding import ema_files_under
from aaitk.ema.reader import files_read_for
from aaitk.ema.reading import Reading
from aaitk.errors import AaitkError, counted, naming
from aaitk.io.atomic import NoRoom
from aaitk.io.overwrite import guarded, was_written_by
from aaitk.io.ssff import write_ssff
from aaitk.io.trajectory_files import write_csv

logger = logging.getLogger(__name__)

FORMATS = ("csv", "ssff")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ema_file", metavar="EMA", type=Path, help="a file, or a folder with its subfolders")
    parser.add_argument("out", metavar="OUT", type=Path, help="a .csv or .ssff file; for a folder, a folder")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=FORMATS,
        help="the format to write (default: as the name of OUT ends, or else csv)",
    )
    add_overwrite(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    reader_from(args)
    if args.ema_file.is_dir():
        return _convert_folder(args)
    form = _format_of_file(args)
    reads = files_read_for([args.ema_file]) + reader_from(args).files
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
    reads = files_read_for([*outputs]) + reader_from(args).files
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
    plate = {file.resolve() for file in files_read_for([args.bite_plate] if args.bite_plate else [])}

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


def _convert(args: argparse.Namespace, source: Path, out: Path, form: str, rest: Path | None) -> Reading:
    reading = reader_from(args).read(source, rest)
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
