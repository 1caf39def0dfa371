"""Make TextGrids of words and phones from transcripts.

    aaitk align recordings/                   take.wav and take.txt give take.TextGrid
    aaitk align interview.m4a                 with interview.eaf, .TextGrid, .srt or .vtt, or NAME: turns in a .txt
    aaitk align recordings/ --language de --transcripts sentences.csv --out textgrids/
    aaitk align take.wav --transcript "The birch canoe slid."

Where a transcript does not fit its recording, the place is marked on the tier `doubts`, and the rest is aligned.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_channel, add_overwrite
from aaitk.inference.aligning import align_recordings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files, folders, or a data directory")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder for the TextGrids (default: beside each recording)"
    )
    parser.add_argument("--language", metavar="CODE", help="en (the default), zh, or any of espeak-ng's, such as de")
    said = parser.add_mutually_exclusive_group()
    said.add_argument("--transcript", metavar="TEXT", help="the words of a single recording")
    said.add_argument(
        "--transcripts",
        type=Path,
        metavar="FILE",
        help="a table of each recording's name and words (default: a file beside each recording)",
    )
    parser.add_argument(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="a tier of the transcript that holds speech; may be repeated (default: each talker's)",
    )
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="your own pronunciations, in the IPA or ARPAbet")
    parser.add_argument("--stress", action="store_true", help="keep the stress of English vowels: AH0, AH1")
    parser.add_argument(
        "--keep-doubtful", action="store_true", help="write a TextGrid even if most of the transcript does not fit"
    )
    add_channel(parser)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    names = (
        "language",
        "transcript",
        "transcripts",
        "tier",
        "lexicon",
        "stress",
        "keep_doubtful",
        "channel",
        "overwrite",
    )
    return align_recordings(args.audio, args.out, **{name: getattr(args, name) for name in names}).status
