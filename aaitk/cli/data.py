"""Validate, fix, subset, split or combine Kaldi data directories.

Each action keeps all the tables in step, including ema.scp, phones.ctm and any utt2*, spk2* or reco2* file.
`aaitk data ACTION --help` explains an action.
"""

import argparse
from pathlib import Path

from aaitk.cli import add, add_shared
from aaitk.data.directory import DataDir, save_directories, table_files
from aaitk.data.sets import choose, combine, listed, save_split
from aaitk.data.validate import fix, validate
from aaitk.errors import AaitkError, logger

RULES = {
    "first": "the first COUNT utterances",
    "last": "the last COUNT utterances",
    "shortest": "the COUNT shortest utterances",
    "speakers": "whole speakers, with about COUNT utterances between them",
    "per-spk": "up to COUNT utterances of each speaker",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    check = action("validate", "check a directory, and say how to mend it")
    add(check, "--no-wav", "do not ask for wav.scp or the files it names")
    add(check, "DIR", "a data directory", dest="folder")

    mend = action("fix", "sort the tables and drop incomplete utterances, keeping a backup")
    add(mend, "--overwrite", "not needed: the old tables are always kept")
    add(mend, "DIR", "a data directory", dest="folder")

    subset = action("subset", "copy some of the utterances, by default COUNT evenly spaced ones")
    rules = subset.add_mutually_exclusive_group()
    for rule, meaning in RULES.items():
        add(rules, f"--{rule}", meaning, dest="rule", action="store_const", const=rule)
    add(rules, "--utt-list FILE", "the utterances in FILE; give no COUNT")
    add(rules, "--spk-list FILE", "the speakers in FILE; give no COUNT")
    add(subset, "SOURCE", "the data directory to copy from", type=Path)
    add(subset, "COUNT", "how many utterances", type=int, nargs="?")
    add(subset, "DESTINATION", "the new data directory", type=Path)

    split = action("split", "write DIR/splitN/1 to N, keeping each speaker in one part")
    add(split, "--per-utt", "make equal parts instead, in DIR/splitNutt")
    add(split, "DIR", "a data directory", dest="folder")
    add(split, "N", "how many parts", dest="parts")

    join = action("combine", "join directories into one")
    add(join, "DESTINATION", "the new data directory", type=Path)
    add(join, "SOURCE...", "the data directories to join", dest="sources", type=Path)
    for writing in (subset, split, join):
        add_shared(writing, "--overwrite")


def run(args: argparse.Namespace) -> None:
    match args.action:
        case "validate":
            logger.info("%s is valid (%s)", args.folder, _size(validate(args.folder, audio=not args.no_wav)))
        case "fix":
            logger.info("%s", "\n".join(fix(args.folder)) or f"{args.folder} needed no change")
        case "subset":
            _subset(args)
        case "split":
            save_split(args.folder, args.parts, args.per_utt, args.overwrite)
        case "combine":
            _save(combine(args.sources), args, args.sources)


def _subset(args: argparse.Namespace) -> None:
    names = args.utt_list or args.spk_list
    if (names is None) == (args.count is None):
        raise AaitkError("give either a COUNT between the two directories, or --utt-list or --spk-list")
    data = DataDir.load(args.source)
    chosen = listed(data, names, speakers=bool(args.spk_list)) if names else choose(data, args.count, args.rule)
    _save(data.subset(chosen), args, [args.source], names)


def _save(data: DataDir, args: argparse.Namespace, sources: list[Path], names: Path | None = None) -> None:
    destination = args.destination
    if destination.exists() and any(destination.samefile(source) for source in sources):
        raise AaitkError(f"{destination} is both a source and the destination; write to another directory")
    data.require_utterances()
    reads = [names, *(table for source in sources for table in table_files(source))]
    save_directories({destination: data}, sources, reads, args.overwrite)
    logger.info("Wrote %s (%s)", destination, _size(data))


def _size(data: DataDir) -> str:
    return f"utterances: {len(data.utterances)}, speakers: {len(data.spk2utt)}"
