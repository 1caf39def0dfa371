"""Turn recordings into tongue, lip and jaw trajectories.

    aaitk invert general take.wav --out out
    aaitk invert model.onnx recordings/ --utt2spk talkers.txt --table frames.csv

AUDIO is a file, a folder (with its subfolders), or a Kaldi wav.scp, whose entries that end in | are run as commands.
The files `segments` and `reco2audio_channel` beside a wav.scp are followed.
Tables of talkers and transcripts have a line for each recording: its name without the extension, a space, the value.
"""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aaitk.cli import add_device, add_model, add_overwrite
from aaitk.errors import AaitkError, naming
from aaitk.inference.annotations import Phones, Talkers, TextGrids
from aaitk.inference.archive import Archive
from aaitk.inference.inputs import Input, find_inputs
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model, Request
from aaitk.inference.outputs import SUFFIXES, Folder, Output, Table
from aaitk.io.atomic import NoRoom
from aaitk.io.overwrite import channel_sources, guarded
from aaitk.io.streams import named_files
from aaitk.io.trajectories import column_names
from aaitk.plural import counted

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
        "who spoke (default: an unknown talker for each file)"
    ).add_mutually_exclusive_group()
    who.add_argument("--speaker", metavar="NAME", help="a speaker that the model was trained on")
    who.add_argument("--utt2spk", type=Path, metavar="FILE", help="a table that groups files by unknown talker")
    what = parser.add_argument_group("what was said, for models that need it").add_mutually_exclusive_group()
    what.add_argument("--transcript", metavar="TEXT", help="of a single recording")
    what.add_argument("--transcripts", type=Path, metavar="FILE", help="a table, like Kaldi's `text`")
    what.add_argument("--alignment", type=Path, metavar="PATH", help="a CTM file, a TextGrid, or a folder of TextGrids")
    table = parser.add_argument_group("one long table, for R")
    table.add_argument(
        "--table", type=Path, metavar="FILE", help=".csv or .parquet: file, talker, time, channels, labels"
    )
    table.add_argument("--textgrids", type=Path, metavar="DIR", help="where the labels are (default: beside the audio)")
    table.add_argument(
        "--tier", action="append", default=[], help="repeatable; also of --alignment (default: the phone tier)"
    )


def run(args: argparse.Namespace) -> int:
    model_file = find_model(args.model)
    model, inputs = Model.load(model_file, args.device), find_inputs(args.audio, args.channel)
    talkers, phones = Talkers(model, inputs, args.speaker, args.utt2spk), _phones(args, model, inputs)
    failures = 0

    def request_of(recording: Input) -> Request:
        audio = recording.open()
        if args.error_bars:
            model.card.check_error_bars(audio.flaw, recording)
        return Request(audio, talkers.of(recording), args.mouth, phones.of(recording, audio) if phones else None)

    with _outputs(args, model_file, model, inputs) as outputs, ExitStack() as files:
        _introduce(args, model)
        for output in outputs:
            output.open(files)
        for _, (recording, result) in zip(_with_progress(inputs), model.invert_each(inputs, request_of), strict=True):
            try:
                if isinstance(result, AaitkError):
                    raise result
                for output in outputs:
                    output.add(recording, talkers.name_of(recording), result)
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
    return 1 if failures else 0


def _phones(args: argparse.Namespace, model: Model, inputs: Sequence[Input]) -> Phones | None:
    if not model.card.system.needs_transcripts:
        if args.transcript or args.transcripts or args.alignment:
            logger.info("This model needs audio alone, so what was said is not used")
        return None
    # A table's tiers may hold words, so they choose the alignment's only where its TextGrid leaves doubt.
    tier = args.tier[0] if len(args.tier) == 1 and not args.table else None
    phones = Phones(model, inputs, args.transcript, args.transcripts, args.alignment, tier, args.tier)
    if phones.is_for_one_recording and len(inputs) > 1:
        raise AaitkError(f"there are {len(inputs)} recordings; give --transcripts FILE, a CTM or a folder of TextGrids")
    return phones


def _introduce(args: argparse.Namespace, model: Model) -> None:
    """Refuses what would fail for every recording, and says how to read the results."""
    mouth = args.mouth or args.speaker or AVERAGE
    if args.speaker:
        model.talker(args.speaker)
    mouth = mouth if mouth == AVERAGE else model.speaker_named(mouth)
    model.card.check_use(args.model, seen=bool(args.speaker), error_bars=args.error_bars)
    model.prepare()
    model.card.warn_if_synthetic()
    logger.info("Millimetres are in %s", model.describe_mouth(mouth))


@contextmanager
def _outputs(
    args: argparse.Namespace, model_file: Path, model: Model, inputs: Sequence[Input]
) -> Iterator[list[Output]]:
    """Refuses, before any work, outputs that would replace what they may not."""
    reads = [model_file, *args.audio, args.utt2spk, args.transcripts, args.alignment]
    reads += [path.parent / name for path in args.audio for name in ("segments", "reco2audio_channel")]
    for each in inputs:
        reads += [each.source] if isinstance(each.source, Path) else named_files(each.source)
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
