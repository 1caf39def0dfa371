"""Turn recordings into tongue, lip and jaw trajectories.

    aaitk invert general take.wav --out out
    aaitk invert model.onnx recordings/ --utt2spk talkers.txt --table frames.csv
    aaitk invert general data/train --out out --format ark --nj 50 --cmd "aaitk run --backend slurm"

Positions are in millimetres, with x forward and y up, 100 times a second. If the command is interrupted, run it
again to continue. A table of talkers or transcripts has a row for each recording: its name, then the value.

In a wav.scp, an entry that ends in | is run as a command. `segments` and `reco2audio_channel` beside it are used.
"""

import argparse
from pathlib import Path

from aaitk.cli import add, add_shared, call
from aaitk.inference.bulk.invert import invert_to_files
from aaitk.inference.bulk.options import Options
from aaitk.inference.bulk.outputs import SUFFIXES, Destination
from aaitk.inference.lookup import find_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "MODEL")
    add(parser, "AUDIO...", "a recording, a folder with its subfolders, a data directory, or a wav.scp", type=Path)
    add(parser, "--out DIR", "the folder to write in: take.wav gives DIR/take.csv")
    add(parser, "--format", "the format to write", "csv", choices=SUFFIXES)
    add_shared(parser, "--overwrite", "--device", "--channel", "--mouth", "--error-bars")
    quicker = "8-bit products on the CPU: quicker, a little less exact (default: for general alone)"
    add(parser, "--int8", quicker, action=argparse.BooleanOptionalAction)
    add(parser, "--prosody", "add the columns pitch_hz and intensity_db")
    add(parser, "--frame-rate HZ", "frames a second, to the audio's very ends as in lhotse: 100 gives 1,500 for 15 s")
    who = parser.add_argument_group(
        "who spoke (default: a data directory's utt2spk, or an unknown talker for each file)"
    )
    add_shared(who.add_mutually_exclusive_group(), "--speaker", "--utt2spk")
    said = parser.add_argument_group("what was said, for models that need it (default: a data directory's text)")
    what = said.add_mutually_exclusive_group()
    add(what, "--transcript TEXT", "the words of a single recording")
    add(what, "--transcripts FILE", "a table of each recording's name and words")
    add(what, "--alignment PATH", "a CTM file, a TextGrid, or a folder of TextGrids")
    jobs = parser.add_argument_group("a large corpus")
    add(jobs, "--nj N", "split the work into N jobs", 1)
    add(jobs, "--cmd LAUNCHER", "the command that starts the jobs, as in Kaldi (default: aaitk run)")
    table = parser.add_argument_group("one long table, for R")
    add(table, "--table FILE", "a .csv or .parquet file with a row for each frame of every recording")
    add_shared(table, "--textgrids")
    add(table, "--tier NAME...", "a tier for the table, or that --alignment reads (default: the phone tier)", [])


def run(args: argparse.Namespace) -> int:
    options = call(Options, args, model=find_model(args.model), tier=None)
    return invert_to_files(options, call(Destination, args, tiers=args.tier), args.nj, args.cmd).status
