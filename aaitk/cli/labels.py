"""Convert phone labels, or import them into a data directory.

    aaitk labels textgrids/ data/train                  into data/train/phones.ctm
    aaitk labels exp/align/phones.ctm for_praat/        one TextGrid for each utterance
    aaitk labels frames.txt out.ctm --from frames --symbols lang/phones.txt

A name that ends in .ctm is a CTM, a folder with utt2spk is a data directory, and any other folder holds TextGrids.
A .lab, xlabel or MVIEW file is read as a TextGrid.
"""

import argparse
import logging
from pathlib import Path

from aaitk.cli import add_overwrite
from aaitk.data import labels as label_files
from aaitk.data.tables import table_files
from aaitk.errors import AaitkError, counted
from aaitk.io.kaldi_labels import (
    read_ctm,
    read_frame_phones,
    read_symbols,
    with_names,
    without_word_positions,
    write_ctm,
)
from aaitk.io.label_formats import SUFFIXES
from aaitk.io.overwrite import guarded

logger = logging.getLogger(__name__)

FORMATS = ("ctm", "textgrid", "frames")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a file of labels, a folder of TextGrids, or a data directory"
    )
    parser.add_argument(
        "target", type=Path, metavar="TARGET", help="a file, a folder for TextGrids, or a data directory"
    )
    parser.add_argument(
        "--from",
        dest="source_format",
        choices=FORMATS,
        help="the format of SOURCE, if its name does not show it; frames is Kaldi's label for each frame",
    )
    parser.add_argument(
        "--to", dest="target_format", choices=FORMATS, help="the format of TARGET, if its name does not show it"
    )
    parser.add_argument("--tier", metavar="NAME", help="the TextGrids' tier (default: the phone tier, or the only one)")
    parser.add_argument("--symbols", type=Path, metavar="FILE", help="Kaldi's phones.txt, when the labels are numbers")
    parser.add_argument(
        "--frame-shift",
        type=float,
        default=0.01,
        metavar="SECONDS",
        help="the time between frames, for --from frames (default: 0.01)",
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    labels = _read(args)
    target, kind = args.target, args.target_format or _format_of(args.target, "--to")
    if kind == "data":
        imported = label_files.import_labels(target, labels, args.source, args.overwrite)
        logger.info("Imported labels for %s into %s", counted(imported, "utterance"), target)
        return
    if kind == "textgrid" and target.suffix.lower() == ".textgrid":
        raise AaitkError(f"{target}: TextGrids are named after their utterances; give a folder for them")
    writers = {"ctm": write_ctm, "textgrid": label_files.write_textgrids, "frames": label_files.write_frame_phones}
    outputs = label_files.textgrid_paths(target, labels).values() if kind == "textgrid" else [target]
    with guarded("labels", outputs, [args.source], reads=_files_read(args), overwrite=args.overwrite):
        writers[kind](target, labels)
    logger.info("Wrote labels for %s to %s", counted(len(labels), "utterance"), target)


def _files_read(args: argparse.Namespace) -> list[Path | None]:
    is_data = (args.source_format or _format_of(args.source, "--from")) == "data"
    return [args.symbols, *(table_files(args.source) if is_data else label_files.textgrids_in(args.source))]


def _read(args: argparse.Namespace) -> label_files.Labels:
    source = args.source
    if not source.exists():
        raise AaitkError(f"{source} does not exist; check the name")
    kind = args.source_format or _format_of(source, "--from")
    if kind == "textgrid":
        labels = label_files.read_textgrids(source, args.tier)
    elif kind == "frames":
        if not 0.001 <= args.frame_shift <= 1:
            raise AaitkError(f"--frame-shift {args.frame_shift:g} is not between 0.001 and 1; give it in seconds")
        labels = read_frame_phones(source, args.frame_shift)
    else:
        labels = read_ctm(source / "phones.ctm" if kind == "data" else source)
    labels = {key: intervals for key, intervals in labels.items() if intervals}
    if not labels:
        raise AaitkError(f"{source} holds no labels; check the name")
    if args.symbols:
        symbols = read_symbols(args.symbols)
        labels = {key: with_names(intervals, symbols) for key, intervals in labels.items()}
    elif all(interval.label.isdecimal() for intervals in labels.values() for interval in intervals):
        raise AaitkError(f"{source} gives phones by number; name Kaldi's phones.txt with --symbols")
    return {key: without_word_positions(intervals) for key, intervals in labels.items()}


def _format_of(path: Path, option: str) -> str:
    if (path / "utt2spk").is_file():
        return "data"
    if path.suffix.lower() == ".ctm":
        return "ctm"
    if path.is_dir() or path.suffix.lower() == ".textgrid" or not (path.suffix or path.exists()):
        return "textgrid"
    if option == "--from" and path.suffix.lower() in SUFFIXES:
        return "textgrid"
    raise AaitkError(f"cannot tell the format of {path} from its name; add {option} ctm, textgrid or frames")
