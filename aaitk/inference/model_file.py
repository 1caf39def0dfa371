"""Reading a model from its file or its export, in any released format, and writing an export.

An export is an ONNX graph, which runs without torch and carries the rest of its model as one metadata entry.
"""

import json
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from aaitk.config.design import ClassifierDesign, NetworkDesign, encoder_windows, feature_windows
from aaitk.config.features import FeatureSettings
from aaitk.config.plug_ins import find
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError, about, option
from aaitk.features.front_end import FrontEnd
from aaitk.inference import lookup
from aaitk.inference.card import ModelCard
from aaitk.inference.graphs import Graph, graph_to_export
from aaitk.inference.plug_ins import needed_by
from aaitk.inference.runners import checked_device
from aaitk.io.bundle import FORMAT_VERSION, load_bundle, migrated, unnest
from aaitk.io.derived import file_sha256
from aaitk.io.onnx_graph import matches_checksum, with_checksum
from aaitk.io.origin import Origin
from aaitk.io.streams import create_file

if TYPE_CHECKING:
    from aaitk.inference.model import TrainedModel

EXPORTED_SUFFIX = ".onnx"
METADATA_KEY = "aaitk"
BUILD_DIGITS = 12
OPTIONAL_PARTS = {"aligner": "aaitk.align.aligner:Aligner", "gvp": "aaitk.gvp:GvpHmm"}  # slow to import
Json = dict[str, Any]


def read_model(path: Path, device: str, to_run: bool, int8: bool | None) -> dict[str, Any]:
    """The fields of a TrainedModel, with where and how exactly it will run."""
    exported = None
    if path.suffix.lower() == EXPORTED_SUFFIX and path.is_file():
        exported, description, arrays, int8 = _read_export(path, device, int8)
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
        "int8": _in_8_bits(int8, path, card, device),
        "origin": Origin("predicted", lookup.name_of(path), file_sha256(path)[:BUILD_DIGITS]),
    }
    for name in description.keys() & OPTIONAL_PARTS:
        parts[name] = resolve_name(OPTIONAL_PARTS[name]).from_state(description[name], unnest(name, arrays))
    return parts | {"exported": exported, "device": device, "outline": outline}


def _in_8_bits(wanted: bool | None, path: Path, card: ModelCard, device: str) -> bool:
    """By default only a ready model with an encoder is, since what it costs has been measured for that."""
    if wanted is None:
        return device == "cpu" and card.system.encoder is not None and path.parent.resolve() == lookup.READY_FOLDER
    if wanted and (obstacle := card.why_no_graph() if device == "cpu" else "that is for the CPU only"):
        raise AaitkError(f"{path} cannot run on {device} in 8 bits, since {obstacle}; leave int8 out")
    return bool(wanted)


def _read_export(path: Path, device: str, int8: bool | None) -> tuple[Graph, dict, dict[str, np.ndarray], bool]:
    """Its graph, the description and arrays of `TrainedModel.state`, and whether it is in 8 bits."""
    damaged = AaitkError(f"{path} is damaged, or is not from `aaitk export`; export the model again")
    content = path.read_bytes()
    is_intact, graph = matches_checksum(content), Graph(content)
    if is_intact is False:
        raise damaged
    try:
        metadata = graph.session().get_modelmeta().custom_metadata_map
        entry = None if "channels" in metadata else json.loads(metadata[METADATA_KEY])
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise damaged from error
    if entry is None:
        raise AaitkError(f"{path} is a standalone export, for other programs; give aaitk the model it came from")
    description = migrated(path, entry["description"], entry["format_version"], MIGRATIONS)
    if not is_intact and entry["format_version"] > 1:  # the first format had no checksum
        raise damaged
    if str(device).lower() != "cpu":
        raise AaitkError(f"{path} is an export and runs on the CPU only; for {device}, give its .safetensors")
    if int8 is not None and bool(int8) != entry["int8"]:
        raise AaitkError(f"{path} is an export, whose precision is fixed; give its .safetensors, or leave int8 out")
    arrays = {name: np.array(values, dtype) for name, (dtype, values) in entry["arrays"].items()}
    return graph, description, arrays, entry["int8"]


def export_model(
    model: "TrainedModel",
    path: Path,
    int8: bool = False,
    standalone: bool = False,
    speaker: str | None = None,
    mouth: str | None = None,
) -> None:
    """An ordinary export is for aaitk to run. A `standalone` one has its front end inside, for one talker and mouth."""
    if path.suffix.lower() != EXPORTED_SUFFIX:
        raise AaitkError(f"{path} must end in {EXPORTED_SUFFIX}, which is how aaitk knows an exported model")
    if model.exported:
        raise AaitkError("this model is already exported; give the model.safetensors that it came from")
    if obstacle := model.card.why_no_graph():
        raise AaitkError(f"this model cannot be exported, since {obstacle}; run it from its model.safetensors")
    if standalone:
        from aaitk.inference.standalone import standalone_graph  # it imports torch

        content = standalone_graph(model, int8, speaker, mouth)
    elif speaker or mouth:
        raise AaitkError(f"an export serves every speaker and mouth, unless you add {option('standalone', True)}")
    else:
        whole = model.with_encoder_inside()
        description, arrays = whole.state()
        listed = {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()}
        version = FORMAT_VERSION + len(MIGRATIONS)
        entry = {"description": description, "arrays": listed, "int8": int8, "format_version": version}
        content = with_checksum(graph_to_export(whole, int8, {METADATA_KEY: json.dumps(entry, sort_keys=True)}))
    with create_file(path) as file:
        file.write(content)


def _from_format_1(description: Json) -> Json:
    """Its card held version 0.1.0's whole training config and each epoch's measures. Its arrays need no change."""
    card = {key: value for key, value in description["card"].items() if key not in ("history", "classifier_measures")}
    old = card["system"]
    pair = old["network"], old["second_network"] or old["network"]
    networks = [_network_1(pair[member % 2]) for member in range(old["ensemble"])]
    smoothed, targets, loss = old["network"]["post_filter"], old["targets"], old["loss"]
    classifier = None
    if below := old["classifier"]:
        classifier = ClassifierDesign.model_validate(
            {"network": _network_1(below["network"]), "output": _output_1(below["loss"]), "gain": below["alpha"]}
        )
    if encoder := old["encoder"]:
        positions = card["encoder"] and card["encoder"]["stem"].get("positions")
        windows = encoder_windows(positions and 2 * positions)
        if encoder["name"].startswith(("/", "~", ".")) or encoder["name"].count("/") > 1:
            encoder = encoder | {"name": PurePath(encoder["name"]).name}
    else:
        windows = feature_windows(networks, classifier, smoothed)
    card["system"] = {
        "features": old["features"],
        "encoder": encoder,
        "classifier": classifier and classifier.model_dump(),
        "networks": [network.model_dump() for network in networks],
        "output": _output_1(loss),
        "smoothing_hz": targets["cutoff_hz"] if smoothed else None,
        "gvp": old["gvp"] is not None,
        "windows": windows.model_dump(),
        "adaptation": {
            "cutoff_hz": targets["cutoff_hz"],
            "max_gap_s": targets["max_gap_s"],
            "rmse_weight": loss["rmse_weight"] if loss["type"] == "joint" else None,
        },
    }
    return description | {"card": card}


def _network_1(network: Json) -> NetworkDesign:
    return NetworkDesign(**{key: value for key, value in network.items() if key != "post_filter"})


def _output_1(loss: Json) -> Json:
    return {
        "kind": {"mdn": "mixture", "phones": "phones", "ctc": "units"}.get(loss["type"], "trajectories"),
        "components": loss["components"] if loss["type"] == "mdn" else 1,
        "error_bars": loss["error_bars"],
        "also_phones": loss["phone_weight"] > 0,
    }


MIGRATIONS = (_from_format_1, dict)  # each to the next format; 3 only added parts that may be left out
