"""Compute MFCCs as Kaldi does, from a wav.scp to an archive.

The numbers are those of `compute-mfcc-feats --window-type=hamming --dither=0`, and of `add-deltas` with --deltas:

    aaitk mfcc --deltas scp:data/train/wav.scp ark,scp:feats.ark,feats.scp
"""

import argparse

from aaitk.cli import Plan, add, add_shared
from aaitk.data.extraction import write_mfccs
from aaitk.errors import counted, logger
from aaitk.io.streams import files_of, sources_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "scp:WAV_SCP", "lines of `key path` or `key command |`", dest="audio")
    add(parser, "WSPECIFIER", "such as ark:FILE, ark,t:- or ark,scp:ARK,SCP", dest="features")
    add(parser, "--deltas", "append deltas and double deltas, for 39 columns")
    add(parser, "--vtln-warp W", "the VTLN warp factor, below 1 for a short vocal tract", 1.0, type=float)
    add(parser, "--segments FILE", "lines of `utterance recording start end [channel]`")
    add(parser, "--num-threads N", "how many recordings to work on at a time", 2)
    add_shared(parser, "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    return Plan(files_of(args.features), [*sources_of(args.audio), *filter(None, [args.segments])])


def run(args: argparse.Namespace) -> None:
    count = write_mfccs(args.audio, args.features, args.segments, args.vtln_warp, args.deltas, args.num_threads)
    logger.info("Wrote MFCCs for %s", counted(count, "utterance"))
