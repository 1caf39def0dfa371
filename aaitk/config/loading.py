"""From YAML to typed settings."""

import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from aaitk.config.base import Settings, plain_key
from aaitk.errors import AaitkError
from aaitk.io.text import read_text

MAX_CHARACTERS = 1_000_000
# Text copied from a page or typed in a CJK input method has such spaces. YAML would take them as part of a key.
ODD_INDENT = re.compile(r"^[ \xa0\u3000]+", re.MULTILINE)
ODD_SPACE = re.compile(r"(?<=[:,-])[\xa0\u3000]|(?<=:)\t")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e-?\d+)?", re.IGNORECASE)
AnySettings = TypeVar("AnySettings", bound=Settings)


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar but null as text for the schema to type, so that `no`, `010` and `1e-3` keep their sense."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen, before = set(), ""
        for key, value in node.value:
            problem = None
            if node.flow_style and value.value == "" and not value.style:
                if DECIMAL_COMMA.fullmatch(number := f"{before},{key.value}"):
                    problem = f"'{number}' has a comma; write numbers with a decimal point"
                elif re.search("[:=：]", str(key.value)):
                    problem = f"'{key.value}' has no value; put a colon and a space after each key"
            if plain_key(key.value) in seen:
                problem = f"'{key.value}' is given twice; delete one"
            if problem:
                raise AaitkError(f"line {key.start_mark.line + 1}: {problem}")
            seen.add(plain_key(key.value))
            before = value.value
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise AaitkError(f"{source} is too long for settings (the limit is {MAX_CHARACTERS:,} characters)")
    text = ODD_SPACE.sub(" ", ODD_INDENT.sub(lambda indent: " " * len(indent[0]), text))
    try:
        return yaml.load(text, _TextLoader)
    except AaitkError as error:
        raise AaitkError(f"{source}, {error}") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = 'write `key: value` lines, indent with spaces, and put values such as "*.pos" in quotes'
        if wide := re.search(r"^[^#\n]*?([：，])", text, re.MULTILINE):
            remedy = f"the file has a full-width {wide[1]}, so type ASCII colons and commas, each with a space after it"
        raise AaitkError(f"{source}{line}: {error.problem}; {remedy}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise AaitkError(f"{source} is not YAML: {str(error).splitlines()[0]}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    content = parse_yaml(read_text(path), path) or {}
    if not isinstance(content, dict):
        raise AaitkError(f"{path} must hold `key: value` lines")
    return content


def validate(content: object, schema: type[AnySettings], source: object, within: tuple[str, ...] = ()) -> AnySettings:
    """`within` are the keys that lead to `content` in its source."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (*within, *first["loc"])))
        kind, value, cause = first["type"], first["input"], first["msg"].removeprefix("Value error, ")
        given = f", not {value!r}" if isinstance(value, str) and kind != "value_error" else ""
        if kind == "float_parsing" and DECIMAL_COMMA.fullmatch(value):
            cause = "write the number with a decimal point"
        elif kind == "model_type" and value is None:
            cause = "the section is empty; indent its keys below it, or delete its line"
        elif kind == "model_type":
            cause = "write the keys of this section, or null if it is optional"
        raise AaitkError(f"{source}: {place + ': ' if place else ''}{cause}{given}") from error


def load_settings(path: Path, schema: type[AnySettings]) -> AnySettings:
    return validate(read_yaml(path), schema, path)
