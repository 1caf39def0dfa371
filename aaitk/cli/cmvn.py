"""Compute or apply cepstral mean and variance normalisation.

    aaitk cmvn compute --spk2utt data/train/spk2utt scp:feats.scp ark:cmvn.ark
    aaitk cmvn apply --norm-vars --utt2spk data/train/utt2spk ark:cmvn.ark scp:feats.scp ark:normalised.ark

The statistics files are Kaldi's. They are for each speaker with --spk2utt or --utt2spk, and otherwise for each
utterance. A plain file name in place of ark:cmvn.ark means one set of statistics for all utterances.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from aaitk.cli import add_overwrite
from aaitk.errors import AaitkError
from aaitk.features import cmvn
from aaitk.io.ark import MatrixWriter, load_matrix, read_matrices
from aaitk.io.overwrite import guarded
from aaitk.io.streams import files_behind, files_of, open_output, sources_behind, sources_of
from aaitk.io.table import read_table

SPECIFIER = re.compile(r"(\w+,)*(ark|scp)(,\w+)*:")
EVERYONE = "all utterances"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    compute = actions.add_parser("compute", help="like compute-cmvn-stats", allow_abbrev=False)
    compute.add_argument("--spk2utt", dest="table", metavar="FILE", help="pool each speaker's utterances")
    compute.add_argument("features", metavar="FEATURES_RSPECIFIER", help="the features, such as scp:feats.scp")
    compute.add_argument("stats", metavar="STATS_WSPECIFIER_OR_FILE", help="the statistics, such as ark:cmvn.ark")
    apply = actions.add_parser("apply", help="like apply-cmvn", allow_abbrev=False)
    apply.add_argument("--utt2spk", dest="table", metavar="FILE", help="look statistics up by speaker")
    apply.add_argument("--norm-vars", action="store_true", help="also divide by the standard deviation")
    apply.add_argument("stats", metavar="STATS_RSPECIFIER_OR_FILE", help="the statistics, such as ark:cmvn.ark")
    apply.add_argument("features", metavar="FEATURES_RSPECIFIER", help="the features, such as scp:feats.scp")
    apply.add_argument("output", metavar="FEATURES_WSPECIFIER", help="where to write, such as ark:normalised.ark")
    add_overwrite(compute)
    add_overwrite(apply)


def run(args: argparse.Namespace) -> None:
    keyed = SPECIFIER.match(args.stats) is not None
    if args.table and not keyed:
        raise AaitkError(f"{args.stats} can hold only one set of statistics; write ark:{args.stats} for one a speaker")
    table_file = Path(args.table.removeprefix("ark:")) if args.table else None
    table = read_table(table_file) if table_file else None
    if table is not None and args.action == "compute":
        table = {utterance: speaker for speaker, own in table.items() for utterance in own.split()}

    def owner(utterance: str) -> str:
        if table is None:
            return utterance if keyed else EVERYONE
        if utterance not in table:
            raise AaitkError(f"{args.table} gives no speaker for {utterance}; add it there")
        return table[utterance]

    reads: list[Path | str | None] = [table_file]
    if args.action == "compute":
        work, outputs = compute, files_of(args.stats) if keyed else files_behind(args.stats)
    else:
        work, outputs = apply, files_of(args.output)
        reads += sources_of(args.stats) if keyed else sources_behind(args.stats)
    with guarded(f"cmvn {args.action}", outputs, sources_of(args.features), reads=reads, overwrite=args.overwrite):
        work(args, keyed, owner)


def compute(args: argparse.Namespace, keyed: bool, owner: Callable[[str], str]) -> None:
    totals: dict[str, np.ndarray] = {}
    for utterance, features in read_features(args.features):
        if len(features):
            stats = cmvn.accumulate(features)
            total = totals.setdefault(owner(utterance), np.zeros_like(stats))
            if total.shape != stats.shape:
                raise AaitkError(
                    f"{args.features}: {utterance} differs in width from earlier entries; extract all alike"
                )
            total += stats
    if not totals:
        raise AaitkError(f"{args.features} holds no frames; check the step that made it")
    if keyed:
        with MatrixWriter(args.stats) as writer:
            for key, total in totals.items():
                writer.write(key, total)
    else:
        with open_output(args.stats) as stream:
            np.savetxt(stream, totals[EVERYONE], header="[", footer="]", comments="")


def apply(args: argparse.Namespace, keyed: bool, owner: Callable[[str], str]) -> None:
    totals = dict(read_matrices(args.stats)) if keyed else {EVERYONE: load_matrix(args.stats)}
    normalise = cmvn.standardise if args.norm_vars else cmvn.subtract_mean
    with MatrixWriter(args.output) as writer:
        for utterance, features in read_features(args.features):
            if len(features):
                stats = totals.get(key := owner(utterance))
                if stats is None:
                    raise AaitkError(f"{args.stats} has no entry for {key}; if it is per speaker, give --utt2spk")
                if not cmvn.fits(stats, features):
                    raise AaitkError(
                        f"{args.stats}: the statistics for {key} do not fit {utterance}; compute them again"
                    )
                features = normalise(features, stats)
            writer.write(utterance, features)


def read_features(rspecifier: str) -> Iterator[tuple[str, np.ndarray]]:
    for utterance, features in read_matrices(rspecifier):
        if features.ndim != 2 or not np.isfinite(features).all():
            raise AaitkError(f"{rspecifier}: {utterance} is not a matrix of finite numbers; extract it again")
        yield utterance, features
