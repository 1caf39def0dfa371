"""Convert phone labels, or import them into a data directory.

    aaitk labels textgrids/ data/train                  into data/train/phones.ctm
    aaitk labels exp/align/phones.ctm for_praat/        one TextGrid for each utterance
    aaitk labels frames.txt out.ctm --from frames --symbols lang/phones.txt

A name that ends in .ctm is a CTM, a folder with utt2spk is a data directory, and any other folder holds TextGrids.
A .lab, xlabel or MVIEW file is read as a TextGrid. The format `frames` is Kaldi's label for each frame.
"""

import argparse
from pathlib import Path

from aaitk.cli import add, add_shared, call
from aaitk.data.labels import FORMATS, convert_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "SOURCE", "a file of labels, a folder of TextGrids, or a data directory", type=Path)
    add(parser, "TARGET", "a file, a folder for TextGrids, or a data directory", type=Path)
    add(parser, "--from", "the format of SOURCE, if its name does not show it", dest="source_format", choices=FORMATS)
    add(parser, "--to", "the format of TARGET, if its name does not show it", dest="target_format", choices=FORMATS)
    add(parser, "--tier NAME", "the TextGrids' tier (default: the phone tier, or the only one)")
    add(parser, "--symbols FILE", "Kaldi's phones.txt, when the labels are numbers")
    add(parser, "--frame-shift SECONDS", "the time between frames, for --from frames", 0.01)
    add_shared(parser, "--overwrite")


def run(args: argparse.Namespace) -> None:
    call(convert_labels, args)
