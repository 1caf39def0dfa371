"""Make a corpus's data directories, split and checked (stage 1).

Writes DATA_DIR/all and the split's sets: train, valid and test. With nothing changed, it does nothing.
"""

import argparse
from pathlib import Path

from aaitk.cli import add, words
from aaitk.corpora.catalogue import corpus_names
from aaitk.corpora.preparation.prepare import Order, prepare
from aaitk.corpora.splits import Split
from aaitk.pipeline.recipe import check_quality


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "CORPUS", f"{', '.join(corpus_names())}, or the YAML file of your own")
    add(parser, "CORPUS_DIR", "where the recordings are", type=Path)
    add(parser, "DATA_DIR", "the folder to write the data directories in", type=Path)
    what = "hold out texts or speakers; loso holds out texts, and also each person in turn"
    add(parser, "--split", what, "text", choices=["text", "speaker", "loso"])
    add(parser, "--valid-speakers A,B", "who validates, for --split speaker; or `none`", (), type=words)
    add(parser, "--test-speakers A,B", "who tests, likewise", (), type=words)
    add(parser, "--allow-absent", "only warn if such a speaker is not in the corpus")
    add(parser, "--add CORPUS=DIR...", "also train on this corpus", [], type=_corpus_and_folder)
    add(parser, "--unseen CORPUS=DIR...", "only test on this corpus, as test_CORPUS", [], type=_corpus_and_folder)
    add(parser, "--transcripts TSV", "for stem_e2va and librispeech: other transcripts than the recipe's")
    add(parser, "--set KEY=VALUE...", "a setting of CORPUS's reader", [])
    add(parser, "--overwrite", "not needed: your own tables are always kept")


def run(args: argparse.Namespace) -> None:
    corpora = [(args.corpus, args.corpus_dir, args.transcripts or ""), *args.add, *args.unseen]
    split = Split(args.split, tuple(args.valid_speakers), tuple(args.test_speakers), args.allow_absent)
    order = Order(corpora=corpora, pooled=1 + len(args.add), split=split, set=args.set)
    prepare(order, args.data_dir, check_quality)


def _corpus_and_folder(text: str) -> tuple[str, Path, str]:
    corpus, _, folder = text.partition("=")
    if not folder:
        raise argparse.ArgumentTypeError(f"write {text!r} as CORPUS=DIR")
    return corpus, Path(folder).expanduser(), ""
