"""Kaldi's text tables: a key, white space, then the rest of the line."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.text import read_text


def parse_rows(text: str) -> Iterator[tuple[str, str]]:
    """(key, value) of each line that is not empty. A key alone has the value ""."""
    for line in text.split("\n"):
        if fields := line.split(maxsplit=1):
            yield fields[0], fields[1].rstrip() if len(fields) > 1 else ""


def format_rows(rows: Iterable[tuple[str, str]], source: object) -> str:
    """The lines of a table. `source` names it in errors."""
    lines = []
    for key, value in rows:
        check_key(key, source)
        if "\n" in value or "\r" in value:
            raise AaitkError(f"{source}: the entry for {key} has a line break in it ({value!r}); remove the break")
        lines.append(f"{key} {value}\n" if value else f"{key}\n")
    return "".join(lines)


def check_key(key: str, source: object) -> None:
    if key.split() != [key]:
        raise AaitkError(f"{source}: {key!r} cannot be a key; use one word, with no spaces")


def read_table(path: Path) -> dict[str, str]:
    """The entries in the file's order. A key may be repeated only with the same value."""
    table: dict[str, str] = {}
    for key, value in parse_rows(read_text(Path(path))):
        if table.setdefault(key, value) != value:
            raise AaitkError(f"{path}: {key} is listed as both {table[key]!r} and {value!r}; delete the wrong line")
    return table


def write_table(path: Path, mapping: Mapping[str, str]) -> None:
    # Python orders strings by code point, which is the byte order of UTF-8, and so that of `LC_ALL=C sort`.
    write_text(Path(path), format_rows(sorted(mapping.items()), path))
