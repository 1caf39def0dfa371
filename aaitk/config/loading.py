"""From YAML to typed settings."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from aaitk.config.base import Settings, plain_key
from aaitk.errors import AaitkError
from aaitk.io.text import read_text

MAX_CHARACTERS = 1_000_000
AnySettings = TypeVar("AnySettings", bound=Settings)


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar but null as text for the schema to type, so that `no`, `010` and `1e-3` keep their sense."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise AaitkError(f"{source} is too long for settings (the limit is {MAX_CHARACTERS:,} characters)")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = 'write `key: value` lines, indent with spaces, and put values such as "*.pos" in quotes'
        raise AaitkError(f"{source}{line}: {error.problem}; {remedy}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise AaitkError(f"{source} is not YAML: {str(error).splitlines()[0]}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    content = parse_yaml(read_text(path), path) or {}
    if not isinstance(content, dict):
        raise AaitkError(f"{path} must hold `key: value` lines")
    return content


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Nested settings, with `over` winning key by key."""
    merged = dict(under)
    for key, value in over.items():
        name = plain_key(key)
        below = merged.get(name)
        merged[name] = merge(below if isinstance(below, dict) else {}, value) if isinstance(value, dict) else value
    return merged


def validate(content: object, schema: type[AnySettings], source: object) -> AnySettings:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        given = (
            f", not {first['input']!r}" if isinstance(first["input"], str) and first["type"] != "value_error" else ""
        )
        raise AaitkError(f"{source}: {place + ': ' if place else ''}{cause}{given}") from error


def load_settings(path: Path, schema: type[AnySettings]) -> AnySettings:
    return validate(read_yaml(path), schema, path)
