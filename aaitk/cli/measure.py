"""Measure each labelled token: positions, speeds, and the landmarks of its gesture.

    aaitk measure recordings/ --out tokens.csv
    aaitk measure ema/ --textgrids labels/ --gesture 'p,b,m=LA:min' --out tokens.csv --figure tokens.png

An input is a trajectory file, an EMA file, audio, a folder of them, or a Kaldi data directory.
Audio is inverted where there are no trajectories, or if --model is given. Predicted movements are timed well,
but their sizes and speeds are rough, even where the model corrects them: docs/measures.md says how rough.
"""

import argparse
import logging
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

from aaitk.cli import add_device, add_overwrite
from aaitk.errors import AaitkError, counted
from aaitk.measures.gestures import PLACES
from aaitk.measures.outputs import draw_tokens, write_landmarks, write_table
from aaitk.measures.study import ENVELOPE, Settings, Study
from aaitk.measures.takes import Takes
from aaitk.storage.atomic import is_stream
from aaitk.storage.overwrite import Source, channel_sources, guarded

logger = logging.getLogger(__name__)


def proportions(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="FILE_OR_DIR")
    parser.add_argument("--textgrids", type=Path, metavar="DIR", help="where the labels are (default: beside each)")
    parser.add_argument("--tier", metavar="NAME", help="whose intervals are the tokens (default: the phone tier)")
    parser.add_argument("--utt2spk", type=Path, metavar="FILE", help="a table that gives each file's talker")
    out = parser.add_argument_group("outputs")
    out.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet: a row for each token")
    out.add_argument("--long", type=Path, metavar="FILE", help=".csv or .parquet: a row for each point of each token")
    out.add_argument("--landmarks", type=Path, metavar="DIR", help="gets <name>.landmarks.TextGrid, to check in Praat")
    out.add_argument("--figure", type=Path, metavar="FILE", help=".png, .pdf or .svg: each label's tokens and mean")
    add_overwrite(parser)
    how = parser.add_argument_group("how to measure")
    how.add_argument(
        "--gesture",
        dest="gestures",
        action="append",
        default=[],
        metavar="p,b,m=LA:min",
        help="repeatable (default: each consonant's, by its place)",
    )
    how.add_argument("--alphabet", type=str.lower, choices=PLACES, help="of the labels (default: told from them)")
    how.add_argument("--threshold", type=float, default=Settings.threshold, help="of peak speed (default: %(default)s)")
    how.add_argument("--at", type=proportions, default=Settings.at, metavar="0.2,0.5,0.8", help="(default: 0.5)")
    how.add_argument("--points", type=int, default=Settings.points, help="in the long table (default: %(default)s)")
    how.add_argument("--lowpass", type=float, default=Settings.lowpass, metavar="HZ", help="0 for none (default: 20)")
    how.add_argument("--zscore", action="store_true", help="give the signals as z-scores of each talker")
    how.add_argument(
        "--palate", metavar=f"PATH|{ENVELOPE}", help="a trace, or a data directory that has them: adds constrictions"
    )
    audio = parser.add_argument_group("for predictions")
    audio.add_argument("--model", metavar="MODEL", help="for audio (default: general), or that made the files")
    audio.add_argument("--speaker", metavar="NAME", help="a speaker that the model was trained on")
    audio.add_argument("--channel", type=int, help="audio channel, from 1 (default: the one with the speech)")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    _check_outputs(args)
    given: dict[str, Any] = vars(args) | ({} if args.long or args.figure else {"points": 0})
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    takes = Takes(args.inputs, args.textgrids, args.utt2spk, args.model, args.device, args.speaker, args.channel)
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
