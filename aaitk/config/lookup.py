"""Finding a system's config, and laying the recipe's settings, its bases and `--set` together."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from aaitk.config.base import Settings, unknown_key
from aaitk.config.features import FeatureSettings
from aaitk.config.installed import recipes_folder
from aaitk.config.loading import assignment, merge, read_yaml, validate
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
        classifier["network"] = _laid(base_of(network), {"network": network})["network"]
    return _laid(base_of(content), content)


def _laid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """As `merge`; but where `over` chooses another plug-in, the settings of the earlier one's own are left behind."""
    kept = dict(under)
    for key, below in under.items():
        if isinstance(below, dict) and isinstance(above := over.get(key), dict):
            if key in CHOICES and len({str(each["type"]).lower() for each in (below, above) if "type" in each}) > 1:
                below = {name: value for name, value in below.items() if name in CHOICES[key][1].model_fields}
            kept[key] = _laid(below, above)
    return merge(kept, over)


def _with_options(content: dict[str, Any], source: object, within: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each plug-in's own settings checked, completed with their defaults, and gathered under `options`."""
    checked = dict(content)
    for key, section in content.items():
        if key == "classifier" and isinstance(section, dict):
            checked[key] = _with_options(section, source, (key,))
        elif key in CHOICES and isinstance(section, dict):
            checked[key] = _choice(section, *CHOICES[key], source, (*within, key))
    return checked


def _choice(
    section: dict[str, Any], kind: Kind, schema: type[Choice], source: object, place: tuple[str, ...]
) -> dict[str, Any]:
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
    content = _laid(_laid(content, _with_bases(path)), reduce(merge, map(assignment, assignments), {}))
    if isinstance(network := content.get("network"), dict) and isinstance(content.get("second_network"), dict):
        content["second_network"] = _laid({"second_network": network}, content)["second_network"]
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
        inherited = _laid({"network": content["network"]}, {"network": {"type": second["type"]}})["network"]
        inherited["type"] = content["network"]["type"]
        content["second_network"] = {
            key: value for key, value in second.items() if (key, value) not in inherited.items()
        }
    return yaml.safe_dump(content, sort_keys=False)
