"""Reading a model's parts from its file or its export, and settling where and how exactly it will run."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from aaitk.config.features import FeatureSettings
from aaitk.config.plug_ins import find
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError, about
from aaitk.features.front_end import FrontEnd
from aaitk.inference import lookup
from aaitk.inference.card import ModelCard
from aaitk.inference.exported import EXPORTED_SUFFIX, Exported
from aaitk.inference.migration import MIGRATIONS
from aaitk.inference.networks import why_no_graph
from aaitk.inference.plug_ins import needed_by
from aaitk.inference.runners import checked_device
from aaitk.io.bundle import load_bundle, unnest
from aaitk.io.derived import file_sha256
from aaitk.io.origin import Origin

BUILD_DIGITS = 12
OPTIONAL_PARTS = {"aligner": "aaitk.align.aligner:Aligner", "gvp": "aaitk.gvp.model:GvpHmm"}  # slow to import


def read_model(path: Path, device: str, to_run: bool, int8: bool | None) -> dict[str, Any]:
    """The fields of a TrainedModel."""
    exported = Exported(path) if path.suffix.lower() == EXPORTED_SUFFIX else None
    if exported and str(device).lower() != "cpu":
        raise AaitkError(f"{path} is an export and runs on the CPU only; for {device}, give its .safetensors")
    if exported:
        description, arrays = exported.description, exported.arrays
    else:
        description, arrays = load_bundle(path, "model", f"give {lookup.CHOICES}", MIGRATIONS)
    try:
        card = ModelCard.model_validate(description["card"])
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "its card"
        raise AaitkError(f"{path} is from another version of aaitk ({place} differs); use that one") from error
    device, outline = checked_device(device), bytes(arrays.get("outline", b""))
    with about(path):
        for kind, name in needed_by(card.system, with_cores=not (exported or outline)) if to_run else ():
            find(kind, name)
    settings = FeatureSettings(**card.system.features.model_dump())
    parts = {
        "card": card,
        "front_end": FrontEnd.from_state(settings, card.speakers, unnest("front_end", arrays)),
        "mouths": dict(zip(card.speakers, map(Mouth, arrays["mouths.mean"], arrays["mouths.scale"]), strict=True)),
        "weights": unnest("network", arrays),
        "int8": _in_8_bits(int8, path, card, exported, device),
        "origin": Origin("predicted", lookup.name_of(path), file_sha256(path)[:BUILD_DIGITS]),
    }
    for name in description.keys() & OPTIONAL_PARTS:
        parts[name] = resolve_name(OPTIONAL_PARTS[name]).from_state(description[name], unnest(name, arrays))
    return parts | {"exported": exported, "device": device, "outline": outline}


def _in_8_bits(wanted: bool | None, path: Path, card: ModelCard, exported: Exported | None, device: str) -> bool:
    """By default only a ready model with an encoder is, since what it costs has been measured for that."""
    if exported:
        if wanted is not None and bool(wanted) != exported.int8:
            raise AaitkError(f"{path} is an export, whose precision is fixed; give its .safetensors, or leave int8 out")
        return exported.int8
    if wanted is None:
        return device == "cpu" and card.system.encoder is not None and path.parent.resolve() == lookup.READY_FOLDER
    if wanted and (obstacle := why_no_graph(card) if device == "cpu" else "that is for the CPU only"):
        raise AaitkError(f"{path} cannot run on {device} in 8 bits, since {obstacle}; leave int8 out")
    return bool(wanted)
