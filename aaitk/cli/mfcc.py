"""Compute MFCCs as Kaldi does, from a wav.scp to an archive.

The numbers are those of `compute-mfcc-feats --window-type=hamming --dither=0`, and of `add-deltas` with --deltas:

    aaitk mfcc --deltas scp:data/train/wav.scp ark,scp:feats.ark,feats.scp
"""

import argparse
import logging
from pathlib import Path

from aaitk.cli import Plan, add_overwrite
from aaitk.data.extraction import write_mfccs
from aaitk.errors import counted
from aaitk.io.streams import files_of, sources_of

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", metavar="scp:WAV_SCP", help="lines of `key path` or `key command |`")
    parser.add_argument("features", metavar="WSPECIFIER", help="such as ark:FILE, ark,t:- or ark,scp:ARK,SCP")
    parser.add_argument("--deltas", action="store_true", help="append deltas and double deltas, for 39 columns")
    parser.add_argument(
        "--vtln-warp",
        type=float,
        default=1.0,
        metavar="W",
        help="the VTLN warp factor, below 1 for a short vocal tract (default: 1)",
    )
    parser.add_argument(
        "--segments", type=Path, metavar="FILE", help="lines of `utterance recording start end [channel]`"
    )
    parser.add_argument(
        "--num-threads", type=int, default=2, metavar="N", help="how many recordings to work on at a time (default: 2)"
    )
    add_overwrite(parser)


def plan(args: argparse.Namespace) -> Plan:
    return Plan(files_of(args.features), [*sources_of(args.audio), *filter(None, [args.segments])])


def run(args: argparse.Namespace) -> None:
    count = write_mfccs(args.audio, args.features, args.segments, args.vtln_warp, args.deltas, args.num_threads)
    logger.info("Wrote MFCCs for %s", counted(count, "utterance"))
