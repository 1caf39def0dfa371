"""Putting a model on the Hugging Face hub, with the page that the hub shows for it."""

import re
import tempfile
from pathlib import Path

import yaml

from aaitk.corpora.catalogue import credit_for
from aaitk.ema.mouth import TYPICAL
from aaitk.errors import AaitkError, logger, require_extra
from aaitk.inference.causal_network import why_not_causal
from aaitk.inference.lookup import HUB_FILE
from aaitk.inference.model import TrainedModel
from aaitk.io import hub
from aaitk.io.atomic import write_text
from aaitk.report.model_summary import model_facts
from aaitk.scoring.results import escape, table

FILES = HUB_FILE, "README.md"


def publish(path: Path, name: str, licence: str | None, preview: Path | None, private: bool, overwrite: bool) -> None:
    """With `preview`, the files are only written to that folder."""
    repository = name.removeprefix("hf://")
    if repository.count("/") != 1 or not hub.is_repository_name(repository):
        raise AaitkError(f"{name} is not a name on the hub; write OWNER/NAME, in letters, digits, - _ and .")
    if (model := TrainedModel.load(path, to_run=False)).exported:
        raise AaitkError(f"{path} is an export; publish the model.safetensors that it came from")
    if model.needs_torch:
        require_extra("train", "making a form that runs without torch")
        try:
            model = model.freed_of_torch()
        except AaitkError as error:
            logger.warning("Its users will need aaitk[train]: %s", error)
    with tempfile.TemporaryDirectory() as scratch:
        files = [(preview or Path(scratch)) / file for file in FILES]
        model.save(files[0])  # not copied: a file of format 1 holds its training config, paths included
        write_text(files[1], _card(model, path, repository, licence and licence.lower()))
        if preview:
            logger.info("Wrote %s and %s in %s. Nothing was uploaded", *FILES, preview)
            return
        page, commit = hub.upload(repository, files, private, overwrite)
    logger.info("Published %s. Use it as hf://%s, or this very version as hf://%s@%s", page, *[repository] * 2, commit)


def _card(model: TrainedModel, path: Path, repository: str, licence: str | None) -> str:
    """`path` only leads to the scores beside the model. No path is written."""
    card, address = model.card, f"hf://{repository}"
    metadata = {
        "library_name": "aaitk",
        "tags": ["acoustic-to-articulatory-inversion", "articulography", "speech"],
        # The hub refuses a card whose language is not an ISO 639 code.
        "language": sorted({each.language for each in card.trained_on if re.fullmatch("[a-z]{2,3}", each.language)}),
        "license": licence,
    }
    told = ' --transcript "the words"' * card.system.needs_transcripts
    commands = [f"aaitk invert {address} take.wav{told} --out out"]
    commands += [] if told else [f"aaitk view take.wav --model {address} --out take.html"]
    commands += [] if why_not_causal(card.system) else [f"aaitk stream {address} < audio.raw"]
    facts = model_facts(model, path).items()
    rows = [[name, (" " if name == "shows" else "; ").join(map(str.strip, lines))] for name, lines in facts]
    whose = "a typical mouth" if card.speakers == (TYPICAL,) else "the training speakers"
    sections = [
        f"---\n{yaml.safe_dump({key: value for key, value in metadata.items() if value})}---",
        f"# {escape(repository)}",
        "An aaitk model for acoustic-to-articulatory inversion. It turns speech into the movements of the "
        "articulators, 100 frames a second, with x forward and y up.",
        table(["", "this model"], rows),
        f"Audio does not reveal the size of an unknown talker's mouth, so millimetres are those of {whose}. "
        "Scores hold for the conditions beside them, and may be lower for other speech.",
        "## Use",
        "\n".join(["```sh", *commands, "```"]),
        f'```python\nimport aaitk\n\nmodel = aaitk.load("{address}")\n```',
        "## Terms",
        _terms(model, licence),
    ]
    return "\n\n".join(sections) + "\n"


def _terms(model: TrainedModel, licence: str | None) -> str:
    terms = f"The publisher gives the licence as {escape(licence)}." if licence else "The publisher states no licence."
    terms += " The terms of the training data may also apply."
    corpora = dict.fromkeys(each.corpus for each in (*model.card.trained_on, *model.card.guided_by))
    for credit in filter(None, map(credit_for, corpora)):
        terms += f" {credit}"
    if encoder := model.card.system.encoder:
        where = "are downloaded on first use" if encoder.revision else "are inside the file"
        terms += f" The weights of the encoder {escape(encoder.name)} {where}, and keep their own licence."
    return terms
