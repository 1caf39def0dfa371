"""Telling the EMA recordings in a user's folder from the audio, labels and notes that lie among them."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.errors import AaitkError, counted
from aaitk.io.carstens import AG501_MAGIC
from aaitk.io.emu import has_positions, is_palate, is_sensor_file
from aaitk.io.est_track import EST_MAGIC
from aaitk.io.folders import all_files
from aaitk.io.ssff import SSFF_MAGIC, read_ssff_header

logger = logging.getLogger(__name__)

DEVICE_SUFFIXES = (".pos", ".mat", ".ema", ".txy")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
TOP_BYTES = 1 << 16
TABLE_SIGNS = re.compile(rb'\d(?:[\t;,| "]+-?\d[\d.e+-]*){2}|_[xy]\b', re.I)  # three numbers in a row, or a TT_x
# Of files that share a name, those of the first kind are the recording, and the others are taken for its copies.
DEVICE, TABLE, CONVERTED = range(3)


class NoEmaFiles(AaitkError):
    """The folder may still hold audio."""


def ema_files_under(folder: Path, is_converted: Callable[[Path], bool]) -> list[Path]:
    """A file for each recording in the folder and its subfolders. Says what else might have been meant."""
    named: dict[Path, dict[Path, int]] = defaultdict(dict)
    passed_over, transcripts = [], set()
    for file in all_files(folder):
        if file.name[0] == ".":
            continue
        if (kind := _kind(file)) is not None:
            named[file.with_suffix("")][file] = CONVERTED if kind == TABLE and is_converted(file) else kind
        elif file.suffix.lower() in TABLE_SUFFIXES:
            passed_over.append(file)
        elif file.suffix.lower() in AUDIO_SUFFIXES:
            transcripts.add(file.with_suffix(".txt"))
    _report([file for file in passed_over if file not in transcripts], "no table of positions")

    recordings, copies = [], []
    for kinds in named.values():
        best = [file for file, kind in kinds.items() if kind == min(kinds.values())]
        further_sensors = [file for file in best if _is_sensor(file)][1:]
        recordings += [file for file in best if file not in further_sensors]
        copies += [file for file, kind in kinds.items() if kind == TABLE and file not in best]
    _report(copies, "the name of a device's own file, which is read instead")
    if not recordings:
        raise NoEmaFiles(f"{folder} holds no EMA files, such as .pos, .mat, .tsv or .txy; name a file itself")
    return recordings


def _kind(file: Path) -> int | None:
    """What cannot be read counts as a recording, so that reading it names the fault."""
    suffix = file.suffix.lower()
    if suffix in DEVICE_SUFFIXES:
        return DEVICE
    try:
        if not file.is_file():
            return None
        with file.open("rb") as stream:
            top = stream.read(TOP_BYTES if suffix in TABLE_SUFFIXES else 16)
        if top.startswith(SSFF_MAGIC):
            header = read_ssff_header(file)
            if not has_positions(header) or is_palate(header):
                return None
            return TABLE if header.is_ours else DEVICE
    except (OSError, AaitkError):
        return DEVICE
    if top.startswith((AG501_MAGIC, EST_MAGIC)):
        return DEVICE
    return TABLE if suffix in TABLE_SUFFIXES and TABLE_SIGNS.search(top.replace(b"\0", b"")) else None  # also UTF-16


def _is_sensor(file: Path) -> bool:
    try:
        return is_sensor_file(file)
    except (OSError, AaitkError):
        return False


def _report(files: list[Path], cause: str) -> None:
    if files:
        logger.info("Passing over %s with %s, such as %s", counted(len(files), "file"), cause, files[0])
