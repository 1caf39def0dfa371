"""Make TextGrids of words and phones from transcripts.

    aaitk align recordings/                   take.wav and take.txt give take.TextGrid
    aaitk align interview.m4a                 with interview.eaf, .TextGrid, .srt or .vtt, or NAME: turns in a .txt
    aaitk align recordings/ --language de --transcripts sentences.csv --out textgrids/
    aaitk align take.wav --transcript "The birch canoe slid."

Where a transcript does not fit its recording, the place is marked on the tier `doubts`, and the rest is aligned.
"""

import argparse

from aaitk.cli import add, add_shared, call
from aaitk.inference.aligning import align_recordings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "AUDIO...", "files, folders, or a data directory")
    add(parser, "--out DIR", "the folder for the TextGrids (default: beside each recording)")
    add(parser, "--language CODE", "en (the default), zh, or any of espeak-ng's, such as de")
    said = parser.add_mutually_exclusive_group()
    add(said, "--transcript TEXT", "the words of a single recording")
    add(said, "--transcripts FILE", "a table of each recording's name and words (default: a file beside each)")
    add(parser, "--tier NAME...", "a tier of the transcript that holds speech (default: each talker's)", [])
    add(parser, "--lexicon FILE", "your own pronunciations, in the IPA or ARPAbet")
    add(parser, "--stress", "keep the stress of English vowels: AH0, AH1")
    add(parser, "--keep-doubtful", "write a TextGrid even if most of the transcript does not fit")
    add_shared(parser, "--channel", "--overwrite")


def run(args: argparse.Namespace) -> int:
    return call(align_recordings, args).status
