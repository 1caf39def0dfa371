"""Measure each labelled sound: positions, speeds and gesture landmarks.

    aaitk measure recordings/ --out tokens.csv
    aaitk measure ema/ --textgrids labels/ --gesture 'p,b,m=LA:min' --out tokens.csv --figure tokens.png
    aaitk measure pa-pa-pa.wav --every LA:min --out syllables.csv

A token is a labelled interval of a TextGrid; `aaitk align` makes TextGrids from transcripts.
Audio is inverted where there are no trajectories, or if --model is given. Predicted movements are timed well,
but their sizes and speeds are rough, even where the model corrects them: docs/measures.md says how rough.
"""

import argparse
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from aaitk.cli import add_channel, add_device, add_overwrite, add_speaker, add_utt2spk
from aaitk.cli._gesture_options import add_gesture_options, settings_from
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import is_stream
from aaitk.io.extras import require_extra
from aaitk.io.overwrite import Source, channel_sources, guarded
from aaitk.measures.corrections import SUFFIX, is_corrected, write_landmarks
from aaitk.measures.figure import draw_tokens
from aaitk.measures.settings import Settings
from aaitk.measures.study import ENVELOPE, Study
from aaitk.measures.tables import length, write_table
from aaitk.measures.takes import Takes

logger = logging.getLogger(__name__)


def proportions(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="FILE_OR_DIR",
        help="audio, EMA files, files from `aaitk invert`, folders of them, or a data directory",
    )
    parser.add_argument(
        "--textgrids", type=Path, metavar="DIR", help="where the labels are (default: beside each recording)"
    )
    add_utt2spk(parser)
    out = parser.add_argument_group("outputs")
    out.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a .csv or .parquet file with a row for each token"
    )
    out.add_argument(
        "--long",
        type=Path,
        metavar="FILE",
        help="a .csv or .parquet file with each token's curves: a row for each point",
    )
    out.add_argument(
        "--landmarks", type=Path, metavar="DIR", help="a folder for TextGrids of the landmarks, to check in Praat"
    )
    out.add_argument(
        "--lags",
        action="append",
        default=[],
        metavar="'k l *'",
        help="write the lags, overlap and c-centre of each run of these labels beside --out, as NAME.lags.csv",
    )
    out.add_argument(
        "--figure", type=Path, metavar="FILE", help="a .png, .pdf or .svg picture of each label's gestures"
    )
    add_overwrite(parser)
    how = parser.add_argument_group("how to measure")
    add_gesture_options(how)
    how.add_argument(
        "--every",
        action="append",
        default=[],
        metavar="LA:min",
        help="use no labels: give a row for each such gesture, with their rate and regularity",
    )
    how.add_argument(
        "--corrections",
        type=Path,
        metavar="DIR",
        help="the TextGrids of --landmarks, as you have edited them (default: the folder of --landmarks)",
    )
    how.add_argument(
        "--at",
        type=proportions,
        default=Settings.at,
        metavar="0.2,0.5,0.8",
        help="give the signals at these proportions of each token (default: 0.5)",
    )
    how.add_argument(
        "--points",
        type=int,
        default=Settings.points,
        metavar="N",
        help="how many points each token has in --long (default: %(default)s)",
    )
    how.add_argument("--zscore", action="store_true", help="give the signals as z-scores of each talker")
    audio = parser.add_argument_group("for predictions")
    audio.add_argument(
        "--model",
        metavar="MODEL",
        help="the model that inverts audio (default: general), or that made the trajectory files",
    )
    add_speaker(audio)
    add_channel(audio)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    _check_outputs(args)
    settings = replace(settings_from(args), points=args.points if args.long or args.figure else 0)
    kept = {each for each in args.landmarks.glob(f"*{SUFFIX}") if is_corrected(each)} if args.landmarks else set()
    lags = args.out.with_suffix(f".lags{args.out.suffix}") if args.lags else None
    takes = Takes(
        args.inputs, args.textgrids, args.utt2spk, args.model, args.device, args.speaker, args.channel, args.palate
    )
    if not args.corrections and kept & {args.landmarks / (each.name + SUFFIX) for each in takes.inputs if kept}:
        settings = replace(settings, corrections=args.landmarks)
    study, chosen = Study(takes, settings), channel_sources(args.channel)
    grids = {each: args.landmarks / (each.name + SUFFIX) for each in takes.inputs if args.landmarks}
    grids = {each: path for each, path in grids.items() if path not in kept}
    outputs: list[Path | tuple[Path, list[Source]]] = [
        each for each in (args.out, args.long, lags, args.figure) if each
    ]
    outputs += [(path, [take.source, *chosen]) for take, path in grids.items()]
    reads = [*takes.files(), Path(args.palate or ENVELOPE)]
    with guarded("measure", outputs, [*args.inputs, *chosen], reads=reads, overwrite=args.overwrite):
        for error in study.failures():
            if len(takes.inputs) == 1:
                raise error
            logger.error("aaitk measure: error: %s", error)
        measures, measured = study.measures(), study.landmarks
        tables = measures.columns
        if args.figure:
            draw_tokens(args.figure, tables["tokens"], tables["long"], settings.zscore)
        for path, table in zip((args.out, args.long, lags), tables.values(), strict=True):
            if path:
                write_table(path, table)
        for take in filter(grids.__contains__, measured):
            write_landmarks(grids[take], *measured[take])
    tokens, recordings = counted(length(tables["tokens"]), "token"), counted(len(takes.inputs), "recording")
    logger.info("Measured %s in %d of %s, into %s", tokens, len(measured), recordings, args.out)
    for problem, count in Counter(tables["tokens"]["problem"]).most_common():
        logger.info("%8d  %s", count, problem or "with landmarks")
    logger.info("For your methods section: %s", measures.methods)
    return int(len(measured) < len(takes.inputs))


def _check_outputs(args: argparse.Namespace) -> None:
    for table in (args.out, args.long):
        if table and table.suffix.lower() not in (".csv", ".parquet") and not is_stream(table):
            raise AaitkError(f"{table} is no name for a table; end it in .csv or .parquet")
        if table and table.suffix.lower() == ".parquet":
            require_extra("tables", f"writing {table}")
    if args.figure and args.figure.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise AaitkError(f"{args.figure} is no name for a figure; end it in .png, .pdf or .svg")
    if not args.points:
        raise AaitkError("a token cannot have 0 points; give 2 or more")
