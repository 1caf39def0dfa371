"""Put a model on the Hugging Face hub, with a card that describes it.

    aaitk publish exp/fast/model.safetensors our-lab/our-model --dry-run preview
    aaitk publish exp/fast/model.safetensors our-lab/our-model

Log in first, with `hf auth login`. Anyone can then give hf://our-lab/our-model as a MODEL.
"""

import argparse
import logging
import tempfile
from pathlib import Path

from aaitk.cli import add_model, add_overwrite
from aaitk.errors import AaitkError
from aaitk.inference.lookup import HUB_FILE, find_model
from aaitk.inference.model import Model
from aaitk.io import hub
from aaitk.io.atomic import write_text
from aaitk.io.extras import require_extra
from aaitk.io.overwrite import guarded
from aaitk.report.hub_card import hub_card

logger = logging.getLogger(__name__)

CARD_FILE = "README.md"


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


def run(args: argparse.Namespace) -> None:
    repository = args.repository.removeprefix("hf://")
    if repository.count("/") != 1 or not hub.is_repository_name(repository):
        raise AaitkError(f"{args.repository} is not a name on the hub; write OWNER/NAME, in letters, digits, - _ and .")
    path = find_model(args.model)
    model = Model.load(path, to_run=False)
    if model.exported:
        raise AaitkError(f"{args.model} is an export; publish the model.safetensors that it came from")
    if model.needs_torch:
        require_extra("train", "making a form that runs without torch")
        try:
            model = model.freed_of_torch()
        except AaitkError as error:
            logger.warning("Its users will need aaitk[train]: %s", error)
    card = hub_card(model, path, repository, args.license and args.license.lower())

    def write(folder: Path) -> list[Path]:
        model.save(folder / HUB_FILE)  # not copied: a file of format 1 holds its training config, paths included
        write_text(folder / CARD_FILE, card)
        return [folder / HUB_FILE, folder / CARD_FILE]

    if args.dry_run:
        with guarded("publish", [args.dry_run / HUB_FILE, args.dry_run / CARD_FILE], [path], overwrite=args.overwrite):
            write(args.dry_run)
        logger.info("Wrote %s and %s in %s. Nothing was uploaded", HUB_FILE, CARD_FILE, args.dry_run)
        return
    with tempfile.TemporaryDirectory() as scratch:
        page, commit = hub.upload(repository, write(Path(scratch)), args.private, args.overwrite)
    logger.info("Published %s. Use it as hf://%s, or this very version as hf://%s@%s", page, *[repository] * 2, commit)
