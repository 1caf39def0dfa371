"""Measure each labelled sound: positions, speeds and gesture landmarks.

    aaitk measure recordings/ --out tokens.csv
    aaitk measure ema/ --textgrids labels/ --gesture 'p,b,m=LA:min' --out tokens.csv --figure tokens.png

A token is a labelled interval of a TextGrid; `aaitk align` makes TextGrids from English transcripts.
Audio is inverted where there are no trajectories, or if --model is given. Predicted movements are timed well,
but their sizes and speeds are rough, even where the model corrects them: docs/measures.md says how rough.
"""

import argparse
import logging
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

from aaitk.cli import add_channel, add_device, add_overwrite, add_speaker, add_utt2spk
from aaitk.cli._gesture_options import add_gesture_options
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import is_stream
from aaitk.io.overwrite import Source, channel_sources, guarded
from aaitk.measures.outputs import draw_tokens, write_landmarks, write_table
from aaitk.measures.study import ENVELOPE, Settings, Study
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
        "--figure", type=Path, metavar="FILE", help="a .png, .pdf or .svg picture of each label's gestures"
    )
    add_overwrite(parser)
    how = parser.add_argument_group("how to measure")
    add_gesture_options(how)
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
    given: dict[str, Any] = vars(args) | ({} if args.long or args.figure else {"points": 0})
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    takes = Takes(
        args.inputs, args.textgrids, args.utt2spk, args.model, args.device, args.speaker, args.channel, args.palate
    )
    study, chosen = Study(takes, settings), channel_sources(args.channel)
    grids = {each: args.landmarks / f"{each.name}.landmarks.TextGrid" for each in takes.inputs if args.landmarks}
    outputs: list[Path | tuple[Path, list[Source]]] = [each for each in (args.out, args.long, args.figure) if each]
    outputs += [(path, [take.source, *chosen]) for take, path in grids.items()]
    reads = [*takes.files(), Path(args.palate or ENVELOPE)]
    with guarded("measure", outputs, [*args.inputs, *chosen], reads=reads, overwrite=args.overwrite):
        measured = {}
        for take, outcome in study.outcomes():
            if not isinstance(outcome, AaitkError):
                measured[take] = outcome
            elif len(takes.inputs) == 1:
                raise outcome
            else:
                logger.error("aaitk measure: error: %s", outcome)
        measures = study.measures()
        if args.figure:
            draw_tokens(args.figure, measures, settings.points, settings.zscore)
        write_table(args.out, measures.tokens)
        if args.long:
            write_table(args.long, measures.long)
        for take in filter(grids.__contains__, measured):
            write_landmarks(grids[take], measured[take], study.labels[take][0])
    tokens, recordings = counted(len(measures.tokens), "token"), counted(len(takes.inputs), "recording")
    smoothing = f"low-passed at {settings.lowpass:g} Hz" if settings.lowpass else "unfiltered"
    logger.info("Measured %s in %d of %s, %s, into %s", tokens, len(measured), recordings, smoothing, args.out)
    for problem, count in Counter(measures.tokens["problem"].to_pylist()).most_common():
        logger.info("%8d  %s", count, problem or "with landmarks")
    return int(len(measured) < len(takes.inputs))


def _check_outputs(args: argparse.Namespace) -> None:
    for table in (args.out, args.long):
        if table and table.suffix.lower() not in (".csv", ".parquet") and not is_stream(table):
            raise AaitkError(f"{table} is no name for a table; end it in .csv or .parquet")
    if args.figure and args.figure.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise AaitkError(f"{args.figure} is no name for a figure; end it in .png, .pdf or .svg")
    if not args.points:
        raise AaitkError("a token cannot have 0 points; give 2 or more")
