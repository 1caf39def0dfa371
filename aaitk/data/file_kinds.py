"""Telling files of trajectories from the notes, lists and results that lie among them."""

import re
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.delimited import MAX_TITLE_LINES, SEPARATORS, split_cells
from aaitk.io.devices import AG501_MAGIC, EST_MAGIC
from aaitk.io.ema_table import is_ndi_header
from aaitk.io.origin import record_file
from aaitk.io.ssff import SSFF_MAGIC, has_positions, is_palate, read_ssff_header
from aaitk.io.sweep import coordinate_columns
from aaitk.io.textgrid import holds_labels, phone_tiers, read_every_tier
from aaitk.io.trajectory_files import is_long_table

DEVICE_SUFFIXES = (".pos", ".mat", ".ema", ".txy")
ARRAY_SUFFIXES = (".npz", ".npy", ".sound")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
ERROR_BARS = "deviations.ark"  # beside stage 7's predictions
TOP_BYTES = 1 << 16
NUMBER = r"(?:[-+]?\.?\d[\d.e+-]*|nan)"
NUMBERS = re.compile(rf'[\t;,| "]*{NUMBER}(?:[\t;,| "]+{NUMBER}){{2,}}[\t;,| "]*', re.I)
SOME_NUMBERS = re.compile(r'(^|[\t;,| "])-?\d*[.,]?\d+[\t;,| "]+-?\d*[.,]?\d+($|[\t;,| "])')
BARE_ROWS = 10  # a shorter table of numbers alone is no recording
OUR_HEADER = re.compile(r"\W*time_s\W.*(_[xyz]|\bL[AP]|C[DLP])\b", re.I)
OUR_RESULTS = re.compile(r"\W*file\W+talker\W")  # the tables of `measure`, and long tables


def holds_positions(file: Path) -> bool:
    """Of one recording. What cannot be read counts, so that reading it names the fault."""
    suffix = file.suffix.lower()
    if suffix in DEVICE_SUFFIXES + ARRAY_SUFFIXES:
        return True
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            top = stream.read(TOP_BYTES if suffix in TABLE_SUFFIXES else 16)
        if top.startswith(SSFF_MAGIC):
            header = read_ssff_header(file)
            return header.is_ours or (has_positions(header) and not is_palate(header))
        if top.startswith((AG501_MAGIC, EST_MAGIC)):
            return True
        text = top.replace(b"\0", b"").decode("ascii", "ignore")  # also of UTF-16
        if suffix not in TABLE_SUFFIXES or OUR_RESULTS.match(text):
            return False
        return record_file(file).is_file() or _is_table(file, text.splitlines()[: MAX_TITLE_LINES + BARE_ROWS])
    except (OSError, AaitkError):
        return True


def _is_table(file: Path, lines: list[str]) -> bool:
    """It has rows of numbers, and either names a sensor's coordinates above them or has little else."""
    has_rows = any(map(SOME_NUMBERS.search, lines[1:]))
    headers = (split_cells(line, mark) for line in lines if has_rows for mark in SEPARATORS)
    return (
        any(map(OUR_HEADER.match, lines))
        or sum(bool(NUMBERS.fullmatch(line)) for line in lines) >= BARE_ROWS
        or any(is_ndi_header(cells) or _names_coordinates(file, cells) for cells in headers)
    )


def _names_coordinates(file: Path, cells: list[str]) -> bool:
    """In a transcript, two words such as "max may" could pass for them, but they would be few of many."""
    columns = coordinate_columns(file, [cell.strip() for cell in cells]).values()
    return sum(place >= 0 for own in columns for place in own) >= max(2, len(cells) / 4)


def may_hold_words(file: Path) -> bool:
    """Whether a text can be a transcript: it has neither positions nor timed phones."""
    if file.suffix.lower() != ".textgrid":
        return not (holds_labels(file) if file.suffix.lower() == ".lab" else holds_positions(file))
    try:
        return not phone_tiers([tier.name for tier in read_every_tier(file)])
    except AaitkError:
        return True  # reading it as a transcript will name the fault


def holds_many(file: Path) -> bool:
    """Whether it is an archive or a long table of trajectories."""
    return (file.suffix.lower() == ".ark" and file.name != ERROR_BARS) or is_long_table(file)


def rank(file: Path) -> tuple[bool, int]:
    """Of files that share a name, the lowest is the recording, and the others are taken for its copies."""
    suffix = file.suffix.lower()
    return record_file(file).is_file(), (suffix in (*TABLE_SUFFIXES, ".ssff")) + 2 * (suffix in ARRAY_SUFFIXES)
