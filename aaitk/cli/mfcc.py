"""Compute MFCCs as Kaldi does, from a wav.scp to an archive.

The numbers are those of `compute-mfcc-feats --window-type=hamming --dither=0`, and of `add-deltas` with --deltas:

    aaitk mfcc --deltas scp:data/train/wav.scp ark,scp:feats.ark,feats.scp
"""

import argparse
import logging
from pathlib import Path

from aaitk.cli import add_overwrite
from aaitk.data.directory import DataDir
from aaitk.data.extraction import extract, listed_audio
from aaitk.errors import AaitkError, counted
from aaitk.io.ark import MatrixWriter
from aaitk.io.overwrite import guarded
from aaitk.io.streams import files_of, named_files, parse_rspecifier, sources_of
from aaitk.io.table import read_table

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


def run(args: argparse.Namespace) -> None:
    if not 0.5 <= args.vtln_warp <= 2:
        raise AaitkError(f"--vtln-warp is {args.vtln_warp:g}; give a factor from 0.5 to 2, usually 0.8 to 1.2")
    if args.num_threads < 1:
        raise AaitkError(f"--num-threads is {args.num_threads}; give 1 or more")
    source = parse_rspecifier(args.audio)
    if not source.is_script or source.permissive:
        raise AaitkError(f"cannot read audio from {args.audio!r}; write scp:FILE, listing only readable recordings")
    wav_scp = read_table(Path("/dev/stdin" if source.name == "-" else source.name))
    segments = read_table(args.segments) if args.segments else None
    audio = listed_audio(DataDir.of_audio(wav_scp, segments, None if source.name == "-" else Path(source.name).parent))
    count = 0
    sources = [*sources_of(args.audio), *filter(None, [args.segments])]
    reads = (file for location in wav_scp.values() for file in named_files(location))
    with (
        guarded("mfcc", files_of(args.features), sources, reads=reads, overwrite=args.overwrite),
        MatrixWriter(args.features) as writer,
    ):
        for key, features in extract(audio, args.vtln_warp, args.deltas, args.num_threads):
            writer.write(key, features)
            count += 1
        if not count:
            raise AaitkError(f"{args.segments or source.name} is empty; check the step that made it")
    logger.info("Wrote MFCCs for %s", counted(count, "utterance"))
