"""Turn recordings into tongue, lip and jaw trajectories.

    aaitk invert general take.wav --out out
    aaitk invert model.onnx recordings/ --utt2spk talkers.txt --table frames.csv
    aaitk invert general data/train --out out --format ark --nj 50 --cmd "aaitk run --backend slurm"

Positions are in millimetres, with x forward and y up, 100 times a second. If the command is interrupted, run it
again to continue. A table of talkers or transcripts has a row for each recording: its name, then the value.

In a wav.scp, an entry that ends in | is run as a command. `segments` and `reco2audio_channel` beside it are used.
"""

import argparse
from dataclasses import fields
from pathlib import Path

from aaitk.cli import (
    add_channel,
    add_device,
    add_error_bars,
    add_model,
    add_mouth,
    add_overwrite,
    add_speaker,
    add_utt2spk,
)
from aaitk.inference.bulk.invert import Destination, invert_to_files
from aaitk.inference.bulk.options import Options
from aaitk.inference.bulk.outputs import SUFFIXES
from aaitk.inference.lookup import find_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "audio",
        type=Path,
        nargs="+",
        metavar="AUDIO",
        help="a recording, a folder with its subfolders, a Kaldi data directory, or a wav.scp",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder to write in: take.wav gives DIR/take.csv")
    parser.add_argument(
        "--format", type=str.lower, choices=SUFFIXES, default="csv", help="the format to write (default: csv)"
    )
    add_overwrite(parser)
    add_device(parser)
    parser.add_argument(
        "--int8",
        action=argparse.BooleanOptionalAction,
        help="8-bit products on the CPU: quicker, a little less exact (default: for general alone)",
    )
    add_channel(parser)
    add_error_bars(parser)
    parser.add_argument("--prosody", action="store_true", help="add the columns pitch_hz and intensity_db")
    parser.add_argument(
        "--frame-rate",
        type=float,
        metavar="HZ",
        help="so many frames a second, to the audio's very ends, as lhotse counts them: 100 gives 1,500 for 15 s",
    )
    add_mouth(parser)
    who = parser.add_argument_group(
        "who spoke (default: a data directory's utt2spk, or an unknown talker for each file)"
    ).add_mutually_exclusive_group()
    add_speaker(who)
    add_utt2spk(who)
    what = parser.add_argument_group(
        "what was said, for models that need it (default: a data directory's text)"
    ).add_mutually_exclusive_group()
    what.add_argument("--transcript", metavar="TEXT", help="the words of a single recording")
    what.add_argument("--transcripts", type=Path, metavar="FILE", help="a table of each recording's name and words")
    what.add_argument("--alignment", type=Path, metavar="PATH", help="a CTM file, a TextGrid, or a folder of TextGrids")
    jobs = parser.add_argument_group("a large corpus")
    jobs.add_argument("--nj", type=int, default=1, metavar="N", help="split the work into N jobs (default: 1)")
    jobs.add_argument(
        "--cmd", metavar="LAUNCHER", help="the command that starts the jobs, as in Kaldi (default: aaitk run)"
    )
    table = parser.add_argument_group("one long table, for R")
    table.add_argument(
        "--table",
        type=Path,
        metavar="FILE",
        help="a .csv or .parquet file with a row for each frame of every recording",
    )
    table.add_argument("--textgrids", type=Path, metavar="DIR", help="where the labels are (default: beside the audio)")
    table.add_argument(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="a tier whose labels go in the table, or that --alignment reads; repeatable (default: the phone tier)",
    )


def run(args: argparse.Namespace) -> int:
    given = vars(args) | {"model": find_model(args.model), "tier": None}
    options = Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})
    to = Destination(args.out, args.format, args.table, args.tier, args.overwrite)
    return invert_to_files(options, to, args.nj, args.cmd).status
