"""Look for bad EMA, audio and labels in a data directory.

    aaitk check data/all --out quality

It prints a short summary, and changes nothing in the directory. With --out it also writes every finding, the
unusable stretches, and a picture of each speaker's sensors. To make a data directory, see `aaitk new-recipe`.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_overwrite
from aaitk.data.directory import DataDir
from aaitk.data.ema import check_corpus
from aaitk.data.tables import table_files
from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.overwrite import guarded
from aaitk.io.table import write_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dir", metavar="DATA_DIR", type=Path, help="a data directory, such as a recipe's data/all")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="the folder for summary.txt, findings.csv, utt2masked and the pictures"
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    if args.data_dir.exists() and not any((args.data_dir / name).is_file() for name in ("utt2spk", "ema.scp")):
        raise AaitkError(
            f"{args.data_dir} is not a data directory; make one with `aaitk new-recipe`, "
            "or give EMA files to `aaitk clean`, which checks them too"
        )
    outputs = _report_files(args.data_dir, args.out) if args.out else []
    reads = table_files(args.data_dir) if outputs else []
    with guarded("check", outputs, [args.data_dir], reads=reads, overwrite=args.overwrite):
        check_directory(args.data_dir, args.out)


def _report_files(data_dir: Path, out: Path) -> list[Path]:
    from aaitk.report.quality_plots import picture_name

    speakers = DataDir.load(data_dir).spk2utt
    if out.exists() and out.samefile(data_dir):
        raise AaitkError(f"{out} is the input, whose utt2masked is never replaced; give --out {out / 'quality'}")
    return [out / name for name in ("summary.txt", "findings.csv", "utt2masked", *map(picture_name, speakers))]


def check_directory(data_dir: Path, out: Path | None) -> None:
    data = DataDir.load(data_dir)
    if not data.tables.get("ema.scp"):
        raise AaitkError(f"{data_dir} has no ema.scp, so no EMA to check; give a directory that stage 1 made")
    report = check_corpus(data)
    print(report.summary())
    if out:
        from aaitk.report.quality_plots import draw_quality

        write_text(out / "summary.txt", report.summary() + "\n")
        report.write_findings(out / "findings.csv")
        write_table(out / "utt2masked", report.masks())
        draw_quality(data, report, out)
        print(f"Every finding, the masks and the pictures are in {out}")
