"""Make a corpus's data directories, split and checked (stage 1).

Writes DATA_DIR/all and the split's sets: train, valid and test. With nothing changed, it does nothing.
"""

import argparse
from pathlib import Path

from aaitk.corpora.catalogue import corpus_names
from aaitk.corpora.preparation.prepare import Split, prepare
from aaitk.corpora.preparation.sources import open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help=f"{', '.join(corpus_names())}, or the YAML file of your own")
    parser.add_argument("corpus_dir", metavar="CORPUS_DIR", type=Path, help="where the recordings are")
    parser.add_argument("data_dir", metavar="DATA_DIR", type=Path, help="the folder to write the data directories in")
    parser.add_argument(
        "--split",
        choices=["text", "speaker", "loso"],
        default="text",
        help="hold out texts or speakers; loso holds out texts, and also each person in turn (default: text)",
    )
    for role in ("valid", "test"):
        parser.add_argument(
            f"--{role}-speakers",
            metavar="A,B",
            type=_names,
            default=(),
            help=f"the {role} set's speakers, for --split speaker; or `none`",
        )
    parser.add_argument("--allow-absent", action="store_true", help="only warn if such a speaker is not in the corpus")
    for option, purpose in (
        ("--add", "also train on this corpus"),
        ("--unseen", "only test on this corpus, as test_CORPUS"),
    ):
        parser.add_argument(
            option, type=_corpus_and_folder, metavar="CORPUS=DIR", action="append", default=[], help=purpose
        )
    parser.add_argument(
        "--transcripts", metavar="TSV", type=Path, help="for stem_e2va: other transcripts than the recipe's"
    )
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="a setting of CORPUS's reader")
    parser.add_argument("--overwrite", action="store_true", help="not needed: your own tables are always kept")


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
