"""Download an open corpus, unless it is there (stage 0).

Shows the terms, and goes on where an earlier try stopped. Archives in DIR are used in place of the network.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_overwrite
from aaitk.corpora.catalogue import corpus_names
from aaitk.preparation.download import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", choices=corpus_names())
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--mirror", metavar="URL", help="a site with the publisher's paths, to use in its place")
    parser.add_argument("--accept-terms", action="store_true", help="where a corpus asks, agree without being asked")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    download(args.corpus, args.folder, args.mirror, args.overwrite, args.accept_terms)
