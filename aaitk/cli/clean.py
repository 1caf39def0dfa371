"""Clean EMA: remove head movement and faults, fill gaps, and smooth.

    aaitk clean sweeps/ clean/ --sensors TD=5,TB=6,TT=7,UL=8,LL=9 --rebuild
    aaitk clean data/all clean/ --format mat --palate tongue

It also adds lip aperture, lip protrusion and each sensor's speed. The original files are not changed.
In a folder of EMA files, each subfolder is one talker's visit. See docs/cleaning.md.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_channel, add_device, add_overwrite, add_utt2spk
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.ema.palate import ENVELOPE
from aaitk.measures.cleaning import SUFFIXES, clean


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ema", metavar="EMA", type=Path, help="a folder of EMA files, one file, or a data directory")
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder for the cleaned files")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=SUFFIXES,
        default="csv",
        help="the format of the cleaned files (default: csv)",
    )
    add_utt2spk(parser)
    parser.add_argument("--masks", type=Path, metavar="FILE", help="an earlier run's .masks.tsv, as you have edited it")
    parser.add_argument(
        "--lowpass",
        type=float,
        default=20,
        metavar="HZ",
        help="the smoothing filter's cutoff; 0 for no filter (default: 20)",
    )
    parser.add_argument(
        "--max-gap",
        type=float,
        default=0.08,
        metavar="SECONDS",
        help="fill gaps up to this long with a straight line (default: 0.08)",
    )
    parser.add_argument(
        "--palate",
        metavar=f"FILE|DIR|{ENVELOPE}",
        help="add constriction degree and place, from a trace, a folder of traces, or the tongue's highest reach",
    )
    parser.add_argument(
        "--palate-sensor", metavar="NAME|N", help="the sensor or channel that was drawn along the palate (default: TT)"
    )
    add_overwrite(parser)
    add_reading_options(parser)
    lost = parser.add_argument_group("lost coils")
    lost.add_argument(
        "--rebuild",
        action="store_true",
        help="estimate a lost coil from the other coils and the audio, and mark the estimate",
    )
    lost.add_argument("--audio", type=Path, metavar="DIR", help="where the audio is (default: beside each file)")
    add_channel(lost)
    lost.add_argument(
        "--model", metavar="MODEL", help="the model whose features of the audio are used (default: general)"
    )
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in clean.__kwdefaults__ or () if name != "ema"}
    return clean(args.ema, args.out, ema=reader_from(args), **options).status
