"""Put a model on the Hugging Face hub, with a card that describes it.

    aaitk publish exp/fast/model.safetensors our-lab/our-model --dry-run preview
    aaitk publish exp/fast/model.safetensors our-lab/our-model

Log in first, with `hf auth login`. Anyone can then give hf://our-lab/our-model as a MODEL.
"""

import argparse
from pathlib import Path

from aaitk.cli import Plan, add_model, add_overwrite
from aaitk.inference.lookup import find_model
from aaitk.report.publishing import FILES, publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("repository", metavar="OWNER/NAME", help="OWNER is your account or organisation on the hub")
    parser.add_argument("--dry-run", type=Path, metavar="DIR", help="only write the files to DIR, to look at")
    parser.add_argument("--private", action="store_true", help="let only OWNER see it (default: anyone can)")
    parser.add_argument(
        "--license",
        metavar="ID",
        help="the licence, by the hub's name for it, such as cc-by-4.0 (default: none stated)",
    )
    add_overwrite(parser)


def plan(args: argparse.Namespace) -> Plan:
    return Plan([args.dry_run / file for file in FILES], [find_model(args.model)]) if args.dry_run else Plan([])


def run(args: argparse.Namespace) -> None:
    publish(find_model(args.model), args.repository, args.license, args.dry_run, args.private, args.overwrite)
