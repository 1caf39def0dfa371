"""Which files of a data directory are tables, what their keys are, and how they are read and written."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from aaitk.errors import AaitkError
from aaitk.io.table import format_rows, parse_rows, read_table
from aaitk.io.text import composed, read_text

Table = dict[str, str]
Scope = Literal["utterance", "speaker", "recording", "directory"]

_SCOPES: dict[Scope, re.Pattern[str]] = {
    "directory": re.compile(r"lexicon\.txt|frame_shift"),
    "speaker": re.compile(r"spk2[\w-]+|cmvn\.scp|spk_[\w-]+\.scp"),
    "recording": re.compile(r"reco2[\w-]+|wav\.scp"),
    "utterance": re.compile(r"utt2[\w-]+|text|segments|\w[\w.-]*\.scp|phones\.ctm"),
}
EMA_TABLES = ("ema.scp", "utt2ema_rate", "utt2ema_channels")
# An utterance is of no use without its entry in these, where they exist. Any other table may lack entries.
COMPLETE_TABLES = ("segments", "wav.scp", "feats.scp", *EMA_TABLES)


def scope(name: str) -> Scope | None:
    """What the keys of the table with this file name stand for; None if such a file is not a table."""
    return next((scope for scope, pattern in _SCOPES.items() if pattern.fullmatch(name)), None)


def table_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if scope(path.name) and path.is_file())


def read_tables(folder: Path) -> dict[str, Table]:
    if not (folder / "utt2spk").is_file():
        cause = "has no utt2spk; write one, with lines `<utterance> <speaker>`"
        raise AaitkError(f"{folder} {cause if folder.is_dir() else 'is not a directory; check the name'}")
    # spk2utt follows from utt2spk.
    tables = {path.name: _read(path) for path in table_files(folder) if path.name != "spk2utt"}
    _refuse_spreadsheets(folder, tables)
    return tables


def _refuse_spreadsheets(folder: Path, tables: Mapping[str, Table]) -> None:
    """`key,value` would pass for the key of an unused entry, which `fix` deletes."""
    utt2spk = tables["utt2spk"]
    known = {key for entry in utt2spk.items() if entry[1] and not entry[0].startswith('"') for key in entry}
    known.update(segment.split()[0] for segment in tables.get("segments", {}).values() if segment)
    for name, table in tables.items():
        if scope(name) == "directory":
            continue
        for key in sorted(table.keys() - known):
            first = re.split("[,;]", key)[0].strip('"')
            if first != key and (first in known or name == "utt2spk"):
                raise AaitkError(
                    f"{folder / name}: {key[:60]!r} has a spreadsheet's commas, semicolons or quotes; "
                    "save the table with a space or a tab after each key, and no quotes"
                )


def spell_speakers_alike(tables: dict[str, Table]) -> None:
    """A name whose accents are stored in two ways is one speaker's. Any other name stays as it is."""
    naming: list[str] = [name for name in ("utt2spk", "spk2person") if name in tables]
    keyed = [name for name in tables if scope(name) == "speaker" and name != "spk2utt"]
    spellings = {value for name in naming for value in tables[name].values()}.union(*map(tables.__getitem__, keyed))
    forms = Counter(map(composed, spellings))
    if alike := {spelling: composed(spelling) for spelling in spellings if forms[composed(spelling)] > 1}:
        for name in naming:
            tables[name] = {key: alike.get(value, value) for key, value in tables[name].items()}
        for name in keyed:
            tables[name] = {alike.get(key, key): value for key, value in tables[name].items()}


def _read(path: Path) -> Table:
    if path.name == "lexicon.txt":
        return dict.fromkeys(filter(str.strip, read_text(path).split("\n")), "")
    if path.name != "phones.ctm":
        return read_table(path)
    lines: dict[str, list[str]] = {}
    for key, value in parse_rows(read_text(path)):
        if not key.startswith(";;"):  # a comment
            lines.setdefault(key, []).append(value)
    return {key: "\n".join(values) for key, values in lines.items()}


def format_table(name: str, table: Mapping[str, str]) -> str:
    """The text of the table's file."""
    if name == "lexicon.txt":
        return "".join(f"{line}\n" for line in table)
    rows = sorted(table.items())
    if name == "phones.ctm":
        rows = [(key, line) for key, value in rows for line in value.split("\n")]
    return format_rows(rows, name)
