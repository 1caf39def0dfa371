"""Reading the descriptions of older model files and exports. Their arrays and graphs need no change."""

from pathlib import PurePath
from typing import Any

from aaitk.config.design import ClassifierDesign, NetworkDesign, encoder_windows, feature_windows

Json = dict[str, Any]


def _from_format_1(description: Json) -> Json:
    """Its card held the whole training config of version 0.1.0, and each epoch's measures."""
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
