"""Write the reference in docs/api.md from the docstrings: python tools/make_api_reference.py"""

import inspect
import pkgutil
import re
from collections.abc import Container, Iterator
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
MARK = "<!-- tools/make_api_reference.py makes the rest from the docstrings. Edit those. -->"
# The keywords in their signatures are options of the command, which its help and its page explain.
COMMANDS = [
    f"aaitk.{name}" for name in ("align_recordings", "view", "measure", "convert", "clean", "check", "score", "adapt")
]
# Each name with the methods that are for users.
ENTRIES = {
    "aaitk.load": [],
    "aaitk.Model": ["invert", "invert_many", "enrol", "to_module"],
    "aaitk.Trajectories": ["at", "to_dataframe", "save", "load"],
    "aaitk.Origin": [],
    "aaitk.RecordingSet": [],
    "aaitk.Recording": ["samples", "trajectories", "labels"],
    "aaitk.read_ema": [],
    "aaitk.config.ema_layout.EmaLayout": [],
    "aaitk.EmaReader": [],
    **{name: [] for name in COMMANDS},
    "aaitk.data.recording_set.Batch": [],
    "aaitk.measures.study.Measures": [],
    "aaitk.scoring.summary.Assessment": [],
    "aaitk.Stream": ["push", "finish"],
    "aaitk.inference.streaming.Frames": [],
    "aaitk.inference.module.InversionModule": ["forward"],
    "aaitk.AaitkError": [],
    "aaitk.errors.SomeFailed": [],
}
MADE_BY_USERS = {"Trajectories", "RecordingSet", "EmaReader", "EmaLayout", "Stream"}  # their constructors are shown
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def items_of(section: str) -> dict[str, str]:
    """From lines of `name: text`, whose text may go on further indented."""
    items = re.findall(r"^    (\w[\w, ]*): (.*(?:\n     +.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in items}


def as_markdown(section: re.Match[str], left_out: Container[str]) -> str:
    title, body = section.groups()
    if title in ("Returns", "Raises"):
        return f"**{title}:** {' '.join(body.split())}\n"
    items = [(names.split(", "), text) for names, text in items_of(body).items()]
    rows = [f"- `{'`, `'.join(names)}`: {text}\n" for names, text in items if names[0] not in left_out]
    return "It has:\n\n" * (title == "Attributes" and "Args:" in section.string) + "".join(rows)


def call_of(name: str, function: Any) -> str:
    """Without the types, which the lists give in words."""
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    call = f"{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}"
    for each in plain:
        if isinstance(each.default, BaseModel) or is_dataclass(each.default):
            call = call.replace(repr(each.default), f"{type(each.default).__name__}()")
    return call


def keywords(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]


def entries() -> Iterator[tuple[str, str, Any, bool]]:
    """Each one's heading, full name and object, and whether users call it."""
    for path, methods in ENTRIES.items():
        thing, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
        yield f"### {name}", path, thing, inspect.isfunction(thing) or name in MADE_BY_USERS
        for method in methods:
            yield "", f"{name}.{method}", getattr(thing, method), True


def reference() -> str:
    """The whole page, with the guide above the mark as it is."""
    contents = ", ".join(f"[{name}](#{name.lower()})" for name in (path.rpartition(".")[2] for path in ENTRIES))
    parts = [PAGE.read_text("utf-8").partition(MARK)[0], MARK, contents]
    for heading, path, thing, is_called in entries():
        left_out = keywords(thing) if path in COMMANDS else []
        text = SECTION.sub(partial(as_markdown, left_out=left_out), inspect.getdoc(thing) or "")
        text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", text)
        parts += [heading, f"**`{call_of(path, thing) if is_called else path}`**", text]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
