"""Copy matrices between Kaldi archives, or print them as text.

    aaitk copy-feats scp:data/train/ema.scp ark,t:-
    aaitk copy-feats 'ark:gunzip -c feats.ark.gz |' ark,scp:feats.ark,feats.scp

The arguments are written as for Kaldi's copy-feats.
"""

import argparse

from aaitk.cli import Plan, add, add_shared
from aaitk.errors import AaitkError, logger
from aaitk.io.ark import MatrixWriter, read_matrices
from aaitk.io.streams import files_of, sources_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "RSPECIFIER", "ark:FILE or scp:FILE, where FILE may be - or 'COMMAND |'")
    add(parser, "WSPECIFIER", "ark:FILE, ark,t:FILE or ark,scp:ARK,SCP; FILE may be - or '| COMMAND'")
    add_shared(parser, "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    return Plan(files_of(args.wspecifier), sources_of(args.rspecifier))


def run(args: argparse.Namespace) -> None:
    count = 0
    with MatrixWriter(args.wspecifier) as writer:
        for key, matrix in read_matrices(args.rspecifier):
            writer.write(key, matrix)
            count += 1
        if not count:
            raise AaitkError(f"{args.rspecifier} holds no matrices; check the step that wrote it")
    logger.info("Matrices copied: %d", count)
