"""Finding a system's config, and laying the recipe's settings, its bases and `--set` together."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from aaitk.config import recipes_folder
from aaitk.config.base import Settings, plain_key, unknown_key
from aaitk.config.features import FeatureSettings
from aaitk.config.loading import parse_yaml, read_yaml, validate
from aaitk.config.plug_ins import CORE, FRONT_END, LOSS, Choice, Kind, find
from aaitk.config.system import LossSettings, NetworkSettings, System
from aaitk.errors import AaitkError, about

CHOICES: dict[str, tuple[Kind, type[Choice]]] = {  # the sections that name a plug-in
    "features": (FRONT_END, FeatureSettings),
    "network": (CORE, NetworkSettings),
    "second_network": (CORE, NetworkSettings),
    "loss": (LOSS, LossSettings),
}


def find_config(name: str, folders: Sequence[Path]) -> Path:
    """`name` in the first of `folders`, or else the template, that has it. `tcn256` means `conf/tcn256.yaml`."""
    template = recipes_folder() / "TEMPLATE"
    for spelling in (name, f"conf/{name}", f"conf/{name}.yaml"):
        for folder in (*folders, template):
            if (folder / spelling).is_file():
                return folder / spelling
    shipped = ", ".join(sorted(path.stem for path in template.glob("conf/*.yaml")))
    raise AaitkError(f"there is no config {name}; give a YAML file, or one of {shipped}")


def _with_bases(path: Path, descendants: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in descendants:
        raise AaitkError(f"{path} is its own base; give it another name or base")
    content = merge({}, read_yaml(path))

    def base_of(settings: dict[str, Any]) -> dict[str, Any]:
        name = settings.pop("base", None)
        return _with_bases(find_config(str(name), [path.parent]), (*descendants, path.resolve())) if name else {}

    classifier = content.get("classifier")
    if isinstance(classifier, dict) and isinstance(network := classifier.get("network"), dict):
        classifier["network"] = merge(base_of(network), {"network": network})["network"]
    return merge(base_of(content), content)


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` wins key by key. Where it chooses another plug-in, the earlier one's own settings are left behind."""
    merged = dict(under)
    for key, above in over.items():
        below = merged.get(name := plain_key(key))
        if isinstance(above, dict):
            below = below if isinstance(below, dict) else {}
            if name in CHOICES and len({str(each["type"]).lower() for each in (below, above) if "type" in each}) > 1:
                below = {own: value for own, value in below.items() if own in CHOICES[name][1].model_fields}
            above = merge(below, above)
        merged[name] = above
    return merged


def assignment(text: str) -> dict[str, Any]:
    """The nested settings of one `--set key=value`."""
    key, equals, value = text.partition("=")
    if not equals:
        raise AaitkError(f"--set {text}: write key=value, such as train.max_epochs=10")
    content = parse_yaml(value, f"--set {text}")
    for name in reversed(key.split(".")):
        content = {name: content}
    return content


def _with_options(content: dict[str, Any], source: object, within: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each plug-in's own settings checked, completed with their defaults, and gathered under `options`."""
    checked = dict(content)
    for key, section in content.items():
        if key == "classifier" and isinstance(section, dict):
            checked[key] = _with_options(section, source, (key,))
        elif key in CHOICES and isinstance(section, dict):
            checked[key] = _choice(section, source, (*within, key))
    return checked


def _choice(section: dict[str, Any], source: object, place: tuple[str, ...]) -> dict[str, Any]:
    kind, schema = CHOICES[place[-1]]
    name = str(section.get("type", schema.model_fields["type"].default)).lower()
    shared = [key for key in schema.model_fields if key != "options"]
    with about(f"{source}: {'.'.join(place)}"):
        plug_in = None if name in kind.fixed else find(kind, name)
        own = plug_in.schema if plug_in else Settings
        if taken := own.model_fields.keys() & schema.model_fields.keys():
            raise AaitkError(f"every {kind.role} has a key '{min(taken)}'; rename it in the Options of {name}")
        if unknown := [key for key in section if key not in (*shared, *own.model_fields)]:
            raise AaitkError(unknown_key(unknown[0], [*shared, *own.model_fields]))
    given = {key: value for key, value in section.items() if key not in shared}
    options = validate(given, own, source, place).model_dump(mode="json")
    if plug_in and options:
        plug_in.function(kind.mark, options)  # refused now, if it cannot take them
    return {key: section[key] for key in shared if key in section} | {"options": options}


def load_system(path: Path, recipe: Path, assignments: Sequence[str] = ()) -> System:
    recipe_settings = recipe / "conf" / "recipe.yaml"
    content = merge({}, read_yaml(recipe_settings)) if recipe_settings.is_file() else {}
    validate(_with_options(content, recipe_settings), System, recipe_settings)
    content = merge(merge(content, _with_bases(path)), reduce(merge, map(assignment, assignments), {}))
    if isinstance(network := content.get("network"), dict) and isinstance(content.get("second_network"), dict):
        content["second_network"] = merge({"second_network": network}, content)["second_network"]
    source = " --set ".join([str(path), *assignments])
    system = validate(_with_options(content, source), System, source)
    if system.loss.classifies:
        raise AaitkError(f"{source}: loss.type {system.loss.type} is for classifiers; choose joint, mse or mdn")
    return system


def as_yaml(system: System) -> str:
    """What `load_system` reads back. `second_network` holds only its changes, so `--set network...` reaches both."""
    content = system.model_dump(mode="json")
    for sections in (content, content["classifier"] or {}):
        for section in filter(None, map(sections.get, CHOICES)):
            section |= section.pop("options")
    if second := content["second_network"]:
        inherited = merge({"network": content["network"]}, {"network": {"type": second["type"]}})["network"]
        inherited["type"] = content["network"]["type"]
        content["second_network"] = dict(each for each in second.items() if each not in inherited.items())
    return yaml.safe_dump(content, sort_keys=False)
