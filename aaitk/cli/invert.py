"""Turn recordings into tongue, lip and jaw trajectories.

    aaitk invert general take.wav --out out
    aaitk invert model.onnx recordings/ --utt2spk talkers.txt --table frames.csv
    aaitk invert general data/train --out out --format ark --nj 50 --cmd "aaitk run --backend slurm"

AUDIO is a file, a folder (with its subfolders), a Kaldi data directory, or a wav.scp.
Entries of a wav.scp that end in | are run as commands. After a break, the same command goes on.
The files `segments` and `reco2audio_channel` beside a wav.scp are followed.
Tables of talkers and transcripts have a line for each recording: its name without the extension, a space, the value.
"""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from aaitk.cli import add_device, add_model, add_overwrite
from aaitk.errors import AaitkError, counted, naming
from aaitk.inference.bulk.annotations import TextGrids
from aaitk.inference.bulk.inputs import Input
from aaitk.inference.bulk.inversion import Inversion, Options
from aaitk.inference.bulk.outputs import SUFFIXES, Archive, Folder, Output, Table
from aaitk.inference.bulk.parts import Parts, cut
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model
from aaitk.storage.atomic import NoRoom, is_stream
from aaitk.storage.derived import fingerprint
from aaitk.storage.overwrite import channel_sources, guarded
from aaitk.trajectories import column_names

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("audio", type=Path, nargs="+", metavar="AUDIO")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets DIR/<audio stem>.csv for each recording")
    parser.add_argument("--format", type=str.lower, choices=SUFFIXES, default="csv")
    add_overwrite(parser)
    add_device(parser)
    parser.add_argument("--channel", type=int, help="audio channel, from 1 (default: the one with the speech)")
    parser.add_argument("--error-bars", action="store_true", help="add a standard deviation, <channel>_sd, for each")
    parser.add_argument("--mouth", metavar="NAME", help="whose millimetres (default: --speaker's, or the average)")
    who = parser.add_argument_group(
        "who spoke (default: a data directory's utt2spk, or an unknown talker for each file)"
    ).add_mutually_exclusive_group()
    who.add_argument("--speaker", metavar="NAME", help="a speaker that the model was trained on")
    who.add_argument("--utt2spk", type=Path, metavar="FILE", help="a table that groups files by unknown talker")
    what = parser.add_argument_group(
        "what was said, for models that need it (default: a data directory's text)"
    ).add_mutually_exclusive_group()
    what.add_argument("--transcript", metavar="TEXT", help="of a single recording")
    what.add_argument("--transcripts", type=Path, metavar="FILE", help="a table, like Kaldi's `text`")
    what.add_argument("--alignment", type=Path, metavar="PATH", help="a CTM file, a TextGrid, or a folder of TextGrids")
    jobs = parser.add_argument_group("a large corpus")
    jobs.add_argument("--nj", type=int, default=1, metavar="N", help="split the work over so many jobs")
    jobs.add_argument("--cmd", metavar="LAUNCHER", help="starts the jobs, as in Kaldi (default: aaitk run)")
    table = parser.add_argument_group("one long table, for R")
    table.add_argument(
        "--table", type=Path, metavar="FILE", help=".csv or .parquet: file, talker, time, channels, labels"
    )
    table.add_argument("--textgrids", type=Path, metavar="DIR", help="where the labels are (default: beside the audio)")
    table.add_argument(
        "--tier", action="append", default=[], help="repeatable; also of --alignment (default: the phone tier)"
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
    model.card.warn_if_synthetic()
    model.card.warn_if_borrowed()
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
