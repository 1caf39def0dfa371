"""Clean EMA: remove head movement and faults, fill gaps, and smooth.

    aaitk clean sweeps/ clean/ --sensors TD=5,TB=6,TT=7,UL=8,LL=9 --rebuild
    aaitk clean data/all clean/ --format mat --palate tongue

It also adds lip aperture, lip protrusion and each sensor's speed. The original files are not changed.
In a folder of EMA files, each subfolder is one talker's visit. See docs/cleaning.md.
"""

import argparse

from aaitk.cli import add, add_shared, call
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.measures.cleaning import SUFFIXES, clean


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "EMA", "a folder of EMA files, one file, or a data directory")
    add(parser, "OUT", "the folder for the cleaned files")
    add(parser, "--format", "the format of the cleaned files", "csv", choices=SUFFIXES)
    add(parser, "--masks FILE", "an earlier run's .masks.tsv, as you have edited it")
    add(parser, "--lowpass HZ", "the smoothing filter's cutoff; 0 for no filter", 20)
    add(parser, "--max-gap SECONDS", "fill gaps up to this long with a straight line", 0.08)
    add_shared(parser, "--utt2spk", "--palate", "--palate-sensor", "--overwrite", "--device")
    add_reading_options(parser)
    lost = parser.add_argument_group("lost coils")
    add(lost, "--rebuild", "estimate a lost coil from the other coils and the audio, and mark the estimate")
    add(lost, "--audio DIR", "where the audio is (default: beside each file)")
    add_shared(lost, "--channel")
    add(lost, "--model MODEL", "the model whose features of the audio are used (default: general)")


def run(args: argparse.Namespace) -> int:
    return call(clean, args, path=args.ema, ema=reader_from(args)).status
