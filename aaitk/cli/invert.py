"""Turn recordings into tongue, lip and jaw trajectories.

    aaitk invert general take.wav --out out
    aaitk invert model.onnx recordings/ --utt2spk talkers.txt --table frames.csv
    aaitk invert general data/train --out out --format ark --nj 50 --cmd "aaitk run --backend slurm"

Positions are in millimetres, with x forward and y up, 100 times a second. If the command is interrupted, run it
again to continue. A table of talkers or transcripts has a row for each recording: its name, then the value.

In a wav.scp, an entry that ends in | is run as a command. `segments` and `reco2audio_channel` beside it are used.
"""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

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
from aaitk.errors import AaitkError, counted, naming
from aaitk.inference.bulk.annotations import TextGrids
from aaitk.inference.bulk.inputs import Input
from aaitk.inference.bulk.inversion import Inversion, Options
from aaitk.inference.bulk.outputs import SUFFIXES, Archive, Folder, Output, Table
from aaitk.inference.bulk.parts import Parts, cut
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.atomic import NoRoom, is_stream
from aaitk.io.derived import fingerprint
from aaitk.io.overwrite import channel_sources, guarded
from aaitk.trajectories import column_names

logger = logging.getLogger(__name__)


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
    if args.nj < 1:
        raise AaitkError(f"--nj {args.nj} is no number of jobs; give 1 or more")
    cmd = args.cmd or ("aaitk run" if args.nj > 1 else None)
    inversion = Inversion(_options(args), runs_here=not cmd)
    inputs, failures = inversion.inputs, 0
    with _outputs(args, inversion) as outputs:
        _introduce(args, inversion.model)
        parts = _parts(args, inversion, cmd)
        outcomes = parts.outcomes() if parts else inversion.outcomes(inputs)
        with ExitStack() as files:
            for output in outputs:
                output.open(files)
            for _, (recording, outcome) in zip(_with_progress(inputs), outcomes, strict=True):
                try:
                    if isinstance(outcome, AaitkError):
                        raise outcome
                    for output in outputs:
                        output.add(recording, inversion.talkers.name_of(recording), outcome)
                except NoRoom:
                    raise
                except AaitkError as error:
                    failures += 1
                    if len(inputs) == 1:
                        raise naming(recording, error) from None
                    logger.error("aaitk invert: error: %s", naming(recording, error))
            if failures == len(inputs):
                raise AaitkError("nothing could be inverted")  # so an earlier table or archive stays as it was
    places = " and ".join(str(path) for path in (args.out, args.table) if path)
    logger.info("Inverted %d of %s into %s", len(inputs) - failures, counted(len(inputs), "recording"), places)
    if parts:
        parts.clear_up(keep=bool(failures))
    return 1 if failures else 0


def _options(args: argparse.Namespace) -> Options:
    # A table's tiers may hold words, so they choose the alignment's only where its TextGrid leaves doubt.
    tier = args.tier[0] if len(args.tier) == 1 and not args.table else None
    given: dict[str, Any] = vars(args) | {"model": find_model(args.model), "tier": tier, "tier_hints": args.tier}
    return Options(**{field.name: given[field.name] for field in fields(Options)})


def _parts(args: argparse.Namespace, inversion: Inversion, cmd: str | None) -> Parts | None:
    """None for a run that is too short to be worth going on with. With `cmd`, all are made when this returns."""
    ranges, is_printed = cut(inversion.inputs, args.nj), not args.out and is_stream(args.table)
    if not cmd and (len(ranges) == 1 or is_printed):
        return None
    # Commands that share a folder of outputs each keep their parts and logs apart.
    name = fingerprint([str(path.resolve()) for path in args.audio], args.format, args.table and args.table.name)
    folder = args.out or (Path() if is_printed else args.table.parent)
    parts = Parts(inversion, ranges, folder / f".aaitk-parts-{name}")
    parts.resume()
    if cmd:
        parts.run_jobs(cmd, args.nj, folder / "log" / f"invert-{name}.JOB.log")
    return parts


def _introduce(args: argparse.Namespace, model: Model) -> None:
    """Refuses what would fail for every recording, and says how to read the results."""
    mouth = args.mouth or args.speaker or AVERAGE
    if args.speaker:
        model.talker(args.speaker)
    mouth = mouth if mouth == AVERAGE else model.speaker_named(mouth)
    model.card.check_use(args.model, seen=bool(args.speaker), error_bars=args.error_bars)
    model.prepare()
    model.card.warn_of_limits()
    logger.info("Millimetres are in %s", model.describe_mouth(mouth))


@contextmanager
def _outputs(args: argparse.Namespace, inversion: Inversion) -> Iterator[list[Output]]:
    """Refuses, before any work, outputs that would replace what they may not."""
    model, inputs, reads = inversion.model, inversion.inputs, inversion.files()
    names = column_names(model.card.channels, args.error_bars)
    outputs: list[Output] = []
    if args.table:
        named = [*args.audio, *channel_sources(args.channel)]
        table = Table(args.table, named, inputs, TextGrids(args.textgrids), args.tier, args.error_bars)
        outputs.append(table)
        reads += table.textgrids.values()
    elif args.textgrids or len(args.tier) > bool(args.alignment):
        raise AaitkError("--textgrids and --tier label the long table; add --table FILE.csv")
    if args.out and args.out.suffix.lower() in (*SUFFIXES.values(), ".parquet") and not args.out.exists():
        raise AaitkError(f"--out takes a folder, and {args.out} looks like a file; for one file, give --table FILE.csv")
    if args.format != "csv" and not args.out:
        raise AaitkError(f"--format {args.format} is for the files in a folder; add --out DIR")
    if args.out and args.format == "ark":
        outputs.append(Archive(args.out, inputs, names, args.error_bars, reads, args.overwrite))
    elif args.out:
        outputs.append(Folder(args.out, inputs, names, args.format, args.error_bars, args.overwrite))
    if not outputs:
        raise AaitkError("say where the trajectories go, with --out DIR or --table FILE.csv")
    files = [pair for output in outputs for pair in output.files().items()]
    with guarded("invert", files, reads=reads, overwrite=args.overwrite):
        yield outputs


def _with_progress(inputs: Sequence[Input]) -> Iterator[Input]:
    if len(inputs) == 1 or not sys.stderr.isatty():
        yield from inputs
        return
    from tqdm.contrib.logging import tqdm_logging_redirect

    with tqdm_logging_redirect(inputs, unit="file", leave=False) as bar:
        yield from bar
