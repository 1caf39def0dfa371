"""Convert EMA files to CSV, or to SSFF for emuR.

Reads MVIEW and plain .mat, Carstens .pos and text, NDI Wave, EST tracks, EMU's SSFF, X-ray microbeam .txy, CSV and
TSV. The output is in millimetres, with x forward, y up and z to the right. It is not smoothed, and keeps the file's
rate and gaps. See docs/ema-files.md.

    aaitk convert 0023.pos 0023.csv --sensors TT=7,UL=8,LL=9
    aaitk convert sweeps/ out/ --sensors TT=7,UL=8,LL=9 --format ssff
"""

import argparse

from aaitk.cli import add, add_shared
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.data.ema import FORMATS, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "EMA", "a file, or a folder with its subfolders", dest="ema_file")
    add(parser, "OUT", "a .csv or .ssff file; for a folder, a folder")
    add(parser, "--format", "the format to write (default: as the name of OUT ends, or else csv)", choices=FORMATS)
    add_shared(parser, "--overwrite")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    return convert(args.ema_file, args.out, format=args.format, ema=reader_from(args), overwrite=args.overwrite).status
