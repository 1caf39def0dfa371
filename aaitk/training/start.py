"""The model that a system starts from (`train.init`), though its speakers, channels or phones are others."""

import json
import shlex
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.config.design import Design, NetworkDesign
from aaitk.errors import AaitkError, about
from aaitk.inference.card import ModelCard
from aaitk.inference.lookup import START_WEIGHTS, find_model
from aaitk.inference.model import TrainedModel
from aaitk.inference.model_file import EXPORTED_SUFFIX
from aaitk.io.bundle import nest, unnest
from aaitk.io.derived import file_sha256

AUTO = "auto"
Weights = Mapping[str, np.ndarray]
Labels = Sequence[Hashable]

# Settings of a network that may differ from those of its start. Layers that the start lacks begin as they always do.
FREE_KEYS = {"dropout", "dense_dropout", "input_dropout", "speaker_input", "offset_reach", "window_mean", "phone_input"}
CORE_KEYS = {"tcn": {"convs_per_block", "causal"}, "blstm": {"cells"}, "lstm": {"cells", "projection"}, "dense": set()}
OF_THE_CLASSIFIER = ("classifier.", "tandem_input.")  # a hierarchical system trains its own


class Start(NamedTuple):
    name: str
    model: TrainedModel
    key: str  # of its content


def find_start(name: str | None, system: Design) -> Start | None:
    """`auto` is whichever shipped model fits, if one does. A model that is named must fit."""
    if name is None:
        return None
    if name.lower() == AUTO:
        shipped = (_opened(each, find_model(each)) for each in START_WEIGHTS)
        return next((each for each in shipped if not needed_changes(each.model.card.system, system)), None)
    with about("train.init"):
        start = _opened(name, find_model(name))
    if changes := needed_changes(start.model.card.system, system):
        options = " ".join(f"--set {shlex.quote(each)}" for each in changes)
        raise AaitkError(f"train.init: {name} has another architecture; to start from it, give {options}")
    return start


def _opened(name: str, path: Path) -> Start:
    if path.suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{path} is an export, which cannot be trained; give the .safetensors that it came from")
    return Start(name, TrainedModel.load(path), file_sha256(path))


def input_changes(start: Design, system: Design) -> dict[str, object]:
    """The settings that `system` must take to hear what `start` hears."""
    if start.encoder is None:
        features = _differences("features", start.features, system.features, ("type", "options", "deltas"))
        return features | ({"encoder": None} if system.encoder else {})
    tuning = ("lora_rank", "tuned_layers") if start.encoder.lora_rank or start.encoder.tuned_layers else ()
    return _differences("encoder", start.encoder, system.encoder, ("name", "layers", *tuning))


def network_changes(start: NetworkDesign, network: NetworkDesign, section: str = "network") -> dict[str, object]:
    """The settings that `network` must take for the weights of `start` to fit it."""
    of_any_core = set().union(*CORE_KEYS.values())
    unused = of_any_core - CORE_KEYS.get(start.type, of_any_core) if start.layers else {"type", *of_any_core}
    keys = [key for key in NetworkDesign.model_fields if key not in {*FREE_KEYS, *unused, "splice", "core_reach"}]
    changes = _differences(section, start, network, keys)
    return changes | ({f"{section}.splice": start.splice} if len(start.splice) != len(network.splice) else {})


def _differences(section: str, wanted: object, given: object, keys: Sequence[str]) -> dict[str, object]:
    return {
        f"{section}.{key}": getattr(wanted, key) for key in keys if getattr(wanted, key) != getattr(given, key, None)
    }


def needed_changes(start: Design, system: Design) -> list[str]:
    """The fewest `key=value` that let every network of `system` start from one of `start`. Empty if they can."""
    changes = input_changes(start, system)
    for section, network in zip(("network", "second_network"), dict.fromkeys(system.networks), strict=False):
        fewest = min((network_changes(each, network, section) for each in start.networks), key=len)
        changes |= fewest
    return [f"{key}={json.dumps(value, separators=(',', ': '))}".replace('"', "") for key, value in changes.items()]


def started(fresh: Weights, card: ModelCard, start: ModelCard, weights: Weights, member: int) -> dict[str, np.ndarray]:
    """The `fresh` weights of a model with one network, replaced by those of `start` wherever it has them.

    The members of an ensemble take the networks that fit in turn.
    """
    networks = start.system.networks
    in_turn = ((member + step) % len(networks) for step in range(len(networks)))
    chosen = next(number for number in in_turn if not network_changes(networks[number], card.system.network))
    result = {name: weights.get(name, own) if name.startswith("encoder.") else own for name, own in fresh.items()}
    own = unnest("members.0", fresh)
    for name, array in unnest(f"members.{chosen}", weights).items():
        if name in own and not name.startswith(OF_THE_CLASSIFIER):
            result |= nest("members.0", {name: _matched(own[name], _axes(name, card), array, _axes(name, start))})
    return result


def _axes(name: str, card: ModelCard) -> list[Labels]:
    """What each row of a weight stands for, on those of its first axes that depend on the data."""
    channels, speakers = card.channels, card.speakers
    of_a_component = ["weight", *product(range(6), channels)]  # the means and deviations of three streams
    by_layer: dict[str, list[Labels]] = {
        "read_out": [channels],
        "log_deviations.linear": [channels],
        "offsets.common": [channels],
        "offsets.speakers": [list(product(speakers, channels))],
        "speakers.shifts": [speakers],
        "speakers.read_outs": [speakers, channels],
        "mixture.linear": [list(product(range(card.system.output.components), of_a_component))],
        "phone_input": [card.phones],
        "classes": [card.phones],
    }
    return by_layer.get(name.removesuffix(".weight").removesuffix(".bias"), [])


def _matched(fresh: np.ndarray, own: Sequence[Labels], trained: np.ndarray, theirs: Sequence[Labels]) -> np.ndarray:
    """`fresh`, with the rows of `trained` that stand for the same thing."""
    if fresh.shape[len(own) :] != trained.shape[len(own) :]:
        raise AaitkError("its weights have other shapes than this network's; give the settings that it was made with")
    shared = [list(set(mine) & set(other)) for mine, other in zip(own, theirs, strict=True)]
    into, out_of = (
        np.ix_(*([labels.index(label) for label in common] for labels, common in zip(axes, shared, strict=True)))
        for axes in (own, theirs)
    )
    result = fresh.copy()
    result[into] = trained[out_of]
    return result
