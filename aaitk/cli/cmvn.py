"""Compute or apply cepstral mean and variance normalisation.

    aaitk cmvn compute --spk2utt data/train/spk2utt scp:feats.scp ark:cmvn.ark
    aaitk cmvn apply --norm-vars --utt2spk data/train/utt2spk ark:cmvn.ark scp:feats.scp ark:normalised.ark

The statistics files are Kaldi's. They are for each speaker with --spk2utt or --utt2spk, and otherwise for each
utterance. A plain file name in place of ark:cmvn.ark means one set of statistics for all utterances.
"""

import argparse
from pathlib import Path

from aaitk.cli import Plan, add, add_shared
from aaitk.data.cmvn import apply_stats, compute_stats, is_keyed
from aaitk.io.streams import files_behind, files_of, sources_behind, sources_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    compute = actions.add_parser("compute", help="like compute-cmvn-stats", allow_abbrev=False)
    add(compute, "--spk2utt FILE", "pool each speaker's utterances", dest="table", type=_table)
    add(compute, "FEATURES_RSPECIFIER", "the features, such as scp:feats.scp", dest="features")
    add(compute, "STATS_WSPECIFIER_OR_FILE", "the statistics, such as ark:cmvn.ark", dest="stats")
    apply = actions.add_parser("apply", help="like apply-cmvn", allow_abbrev=False)
    add(apply, "--utt2spk FILE", "look statistics up by speaker", dest="table", type=_table)
    add(apply, "--norm-vars", "also divide by the standard deviation")
    add(apply, "STATS_RSPECIFIER_OR_FILE", "the statistics, such as ark:cmvn.ark", dest="stats")
    add(apply, "FEATURES_RSPECIFIER", "the features, such as scp:feats.scp", dest="features")
    add(apply, "FEATURES_WSPECIFIER", "where to write, such as ark:normalised.ark", dest="output")
    add_shared(compute, "--overwrite")
    add_shared(apply, "--overwrite")


def _table(text: str) -> Path:
    return Path(text.removeprefix("ark:"))


def plan(args: argparse.Namespace) -> Plan:
    sources = [*sources_of(args.features), args.action]
    if args.action == "compute":
        return Plan((files_of if is_keyed(args.stats) else files_behind)(args.stats), sources, [args.table])
    reads = (sources_of if is_keyed(args.stats) else sources_behind)(args.stats)
    return Plan(files_of(args.output), sources, [args.table, *reads])


def run(args: argparse.Namespace) -> None:
    if args.action == "compute":
        compute_stats(args.features, args.stats, args.table)
    else:
        apply_stats(args.stats, args.features, args.output, args.table, args.norm_vars)
