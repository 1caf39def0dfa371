"""Make a corpus's data directories, split and checked (stage 1).

Writes DATA_DIR/all and the split's sets: train, valid and test. With nothing changed, it does nothing.
"""

import argparse
from pathlib import Path

from aaitk.cli import add
from aaitk.corpora.catalogue import corpus_names
from aaitk.corpora.preparation.prepare import Split, prepare
from aaitk.corpora.preparation.sources import open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "CORPUS", f"{', '.join(corpus_names())}, or the YAML file of your own")
    add(parser, "CORPUS_DIR", "where the recordings are", type=Path)
    add(parser, "DATA_DIR", "the folder to write the data directories in", type=Path)
    add(
        parser,
        "--split",
        "hold out texts or speakers; loso holds out texts, and also each person in turn",
        "text",
        choices=["text", "speaker", "loso"],
    )
    for role in ("valid", "test"):
        add(
            parser,
            f"--{role}-speakers A,B",
            f"the {role} set's speakers, for --split speaker; or `none`",
            (),
            type=_names,
        )
    add(parser, "--allow-absent", "only warn if such a speaker is not in the corpus")
    for option, purpose in (
        ("--add", "also train on this corpus"),
        ("--unseen", "only test on this corpus, as test_CORPUS"),
    ):
        add(parser, f"{option} CORPUS=DIR...", purpose, [], type=_corpus_and_folder)
    add(parser, "--transcripts TSV", "for stem_e2va: other transcripts than the recipe's", type=Path)
    add(parser, "--set KEY=VALUE...", "a setting of CORPUS's reader", [])
    add(parser, "--overwrite", "not needed: your own tables are always kept")


def run(args: argparse.Namespace) -> None:
    main = open_source(args.corpus, args.corpus_dir, args.transcripts, args.set)
    added = [open_source(corpus, folder) for corpus, folder in args.add]
    unseen = [open_source(corpus, folder) for corpus, folder in args.unseen]
    split = Split(args.split, args.valid_speakers, args.test_speakers, args.allow_absent)
    prepare([main, *added], unseen, split, args.data_dir, check_quality)


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _corpus_and_folder(text: str) -> tuple[str, Path]:
    corpus, _, folder = text.partition("=")
    if not folder:
        raise argparse.ArgumentTypeError(f"write {text!r} as CORPUS=DIR")
    return corpus, Path(folder).expanduser()


def check_quality(data_dir: Path, out: Path) -> None:
    from aaitk.report.quality_plots import check  # not needed when nothing has changed

    print(check(data_dir, out, overwrite=True).summary())
    print(f"Every finding, the masks and the pictures are in {out}")
