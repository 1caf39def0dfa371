"""Write docs/api.md from the docstrings: python tools/make_api_reference.py"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
INTRODUCTION = """# API reference

<!-- Made from the docstrings by tools/make_api_reference.py. Edit those, not this page. -->

[Python](python.md) is a short guide to these names, and `help()` shows the same text. A shape is written as
(frames, channels). Positions are millimetres, with x forward, y up and z lateral. `aaitk.__version__` is the version.
"""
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
    "aaitk.convert": [],
    "aaitk.clean": [],
    "aaitk.check": [],
    "aaitk.data.recording_set.Batch": [],
    "aaitk.align_recordings": [],
    "aaitk.measure": [],
    "aaitk.view": [],
    "aaitk.measures.study.Measures": [],
    "aaitk.score": [],
    "aaitk.adapt": [],
    "aaitk.scoring.summary.Assessment": [],
    "aaitk.Stream": ["push", "finish"],
    "aaitk.inference.streaming.Frames": [],
    "aaitk.inference.module.InversionModule": ["forward"],
    "aaitk.AaitkError": [],
    "aaitk.errors.SomeFailed": [],
}
MADE_BY_USERS = {
    "Trajectories",
    "RecordingSet",
    "EmaReader",
    "EmaLayout",
    "Stream",
}  # the classes whose constructors are shown
TABLES = {"Args": "argument", "Attributes": "attribute"}
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def items_of(section: str) -> dict[str, str]:
    """From lines of `name: text`, whose text may go on further indented."""
    items = re.findall(r"^    (\w[\w, ]*): (.*(?:\n     +.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in items}


def as_markdown(section: re.Match[str]) -> str:
    title, body = section.groups()
    if title not in TABLES:
        return f"**{title}:** {' '.join(body.split())}\n"
    rows = [f"| `{names.replace(', ', '`, `')}` | {text} |" for names, text in items_of(body).items()]
    return "\n".join([f"| {TABLES[title]} | meaning |", "| --- | --- |", *rows]) + "\n"


def call_of(name: str, function: Any) -> str:
    """Without the types, which the tables give in words."""
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    call = f"{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}"
    for each in plain:
        if isinstance(each.default, BaseModel):
            call = call.replace(repr(each.default), f"{type(each.default).__name__}()")
    return call


def entries() -> Iterator[tuple[str, str, Any, bool]]:
    """Each one's heading, full name and object, and whether users call it."""
    for path, methods in ENTRIES.items():
        thing, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
        yield f"## {name}", path, thing, inspect.isfunction(thing) or name in MADE_BY_USERS
        for method in methods:
            yield f"### {name}.{method}", f"{name}.{method}", getattr(thing, method), True


def reference() -> str:
    contents = " · ".join(f"[{name}](#{name.lower()})" for name in (path.rpartition(".")[2] for path in ENTRIES))
    parts = [INTRODUCTION, contents]
    for heading, path, thing, is_called in entries():
        text = SECTION.sub(as_markdown, inspect.getdoc(thing) or "")
        text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", text)
        parts += [heading, f"```python\n{call_of(path, thing) if is_called else path}\n```", text]
    return "\n\n".join(part.strip() for part in parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
