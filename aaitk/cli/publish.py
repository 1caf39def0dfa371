"""Put a model on the Hugging Face hub, with a card that describes it.

    aaitk publish exp/fast/model.safetensors our-lab/our-model --dry-run preview
    aaitk publish exp/fast/model.safetensors our-lab/our-model

Log in first, with `hf auth login`. Anyone can then give hf://our-lab/our-model as a MODEL.
"""

import argparse

from aaitk.cli import Plan, add, add_shared
from aaitk.inference.lookup import find_model
from aaitk.report.publishing import FILES, publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "MODEL")
    add(parser, "OWNER/NAME", "OWNER is your account or organisation on the hub", dest="repository")
    add(parser, "--dry-run DIR", "only write the files to DIR, to look at")
    add(parser, "--private", "let only OWNER see it (default: anyone can)")
    add(parser, "--license ID", "the licence, by the hub's name for it, such as cc-by-4.0 (default: none stated)")
    add_shared(parser, "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    return Plan([args.dry_run / file for file in FILES], [find_model(args.model)]) if args.dry_run else Plan([])


def run(args: argparse.Namespace) -> None:
    publish(find_model(args.model), args.repository, args.license, args.dry_run, args.private, args.overwrite)
