"""Measure each labelled sound: positions, speeds and gesture landmarks.

    aaitk measure recordings/ --out tokens.csv
    aaitk measure ema/ --textgrids labels/ --gesture 'p,b,m=LA:min' --out tokens.csv --figure tokens.png
    aaitk measure pa-pa-pa.wav --every LA:min --out syllables.csv

A token is a labelled interval of a TextGrid; `aaitk align` makes TextGrids from transcripts.
Audio is inverted where there are no trajectories, or if --model is given. Predicted movements are timed well,
but their sizes and speeds are rough, even where the model corrects them: docs/measures.md says how rough.
"""

import argparse
from dataclasses import asdict

from aaitk.cli import add, add_shared, call
from aaitk.cli._ema_options import add_gesture_options, add_reading_options, reader_from
from aaitk.measures.settings import Settings
from aaitk.measures.study import measure


def proportions(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "FILE_OR_DIR...", "audio, EMA, files from `aaitk invert`, or folders of them", dest="inputs")
    add_shared(parser, "--textgrids", "--utt2spk", "--overwrite", "--device")
    add_reading_options(parser, compact=True)
    out = parser.add_argument_group("outputs")
    add(out, "--out FILE", "a .csv or .parquet file with a row for each token", required=True)
    add(out, "--long FILE", "a .csv or .parquet file with each token's curves: a row for each point")
    add(out, "--landmarks DIR", "a folder for TextGrids of the landmarks, to check in Praat")
    add(out, "--lags 'k l *'...", "write each such run's lags, overlap and c-centre beside --out, as NAME.lags.csv", [])
    add(out, "--figure FILE", "a .png, .pdf or .svg picture of each label's gestures")
    how = parser.add_argument_group("how to measure")
    add_gesture_options(how)
    add(how, "--every LA:min...", "use no labels: give a row for each such gesture, with their rate and regularity", [])
    add(how, "--corrections DIR", "the TextGrids of --landmarks, as you have edited them (default: that folder)")
    add(how, "--at 0.2,0.5,0.8", "give the signals at these proportions of each token", Settings.at, type=proportions)
    add(how, "--points N", "how many points each token has in --long", Settings.points)
    add(how, "--zscore", "give the signals as z-scores of each talker")
    audio = parser.add_argument_group("for predictions")
    add(audio, "--model MODEL", "invert all audio with this model (default: general, where there are no trajectories)")
    add_shared(audio, "--speaker", "--channel")


def run(args: argparse.Namespace) -> int:
    settings = asdict(call(Settings, args, points=args.points if args.long or args.figure else 0))
    return int(bool(call(measure, args, ema=reader_from(args), **settings).failed))
