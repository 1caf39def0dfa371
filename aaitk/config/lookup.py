"""Finding a system's config, and laying the recipe's settings, its bases and `--set` together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from aaitk.config.installed import recipes_folder
from aaitk.config.loading import merge, parse_yaml, read_yaml, validate
from aaitk.config.system import System
from aaitk.errors import AaitkError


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
        classifier["network"] = merge(base_of(network).get("network", {}), network)
    return merge(base_of(content), content)


def _assignment(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise AaitkError(f"--set {text}: write key=value, such as train.max_epochs=10")
    content = parse_yaml(value, f"--set {text}")
    for name in reversed(key.split(".")):
        content = {name: content}
    return content


def load_system(path: Path, recipe: Path, assignments: Sequence[str] = ()) -> System:
    recipe_settings = recipe / "conf" / "recipe.yaml"
    content = merge({}, read_yaml(recipe_settings)) if recipe_settings.is_file() else {}
    validate(content, System, recipe_settings)
    content = merge(content, _with_bases(path))
    for text in assignments:
        content = merge(content, _assignment(text))
    if isinstance(network := content.get("network"), dict) and isinstance(content.get("second_network"), dict):
        content["second_network"] = merge(network, content["second_network"])
    source = " --set ".join([str(path), *assignments])
    system = validate(content, System, source)
    if system.loss.classifies:
        raise AaitkError(f"{source}: loss.type {system.loss.type} is for classifiers; choose joint, mse or mdn")
    return system


def as_yaml(system: System) -> str:
    """What `load_system` reads back. `second_network` holds only its changes, so `--set network...` reaches both."""
    content = system.model_dump(mode="json")
    if second := content["second_network"]:
        content["second_network"] = {key: value for key, value in second.items() if value != content["network"][key]}
    return yaml.safe_dump(content, sort_keys=False)
