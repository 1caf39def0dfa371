"""Download an open corpus, unless it is there (stage 0).

It shows the corpus's terms, and continues a download that was interrupted. If DIR already holds the archives, they
are used, and nothing is downloaded.
"""

import argparse

from aaitk.cli import add, add_shared, call
from aaitk.corpora.catalogue import corpus_names
from aaitk.corpora.preparation.download import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", choices=corpus_names(), help="the corpus")
    add(parser, "DIR", "the folder to put it in", dest="folder")
    add(parser, "--mirror URL", "download from this copy of the publisher's site")
    add(parser, "--accept-terms", "agree to the corpus's terms without being asked")
    add_shared(parser, "--overwrite")


def run(args: argparse.Namespace) -> None:
    call(download, args)
