"""Pairing a visit's EMA files with their audio, TextGrids and transcripts."""

import csv
import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.errors import AaitkError
from aaitk.io.text import read_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    name: str
    ema: Path
    audio: Path | None
    textgrid: Path | None
    transcript: Path | None  # its own file, or the table of them all


def find_recordings(visit: Visit, folder: Path) -> list[Recording]:
    """One for each EMA file in the visit's `folder`, by name."""
    assert visit.ema
    sweeps = _by_name(folder, visit.ema)
    if not sweeps:
        raise AaitkError(f"{folder} has no file like {visit.ema}; check --corpus-dir, and `ema` and `speakers`")
    audio_pattern = visit.audio or str(Path(visit.ema).with_suffix(".wav"))
    audio = _by_name(folder, audio_pattern)
    if not sweeps.keys() & audio.keys():
        raise AaitkError(f"{folder} has no {audio_pattern} named as one of its {visit.ema}; set `audio` in the YAML")
    grids, transcripts = {}, {}
    if visit.phone_tier or visit.segment_tier:
        grids = _at_least_one(folder, visit.textgrid or str(Path(audio_pattern).with_suffix(".TextGrid")), "textgrid")
    if visit.transcripts and "*" in visit.transcripts:
        transcripts = _at_least_one(folder, visit.transcripts, "transcripts")
    elif visit.transcripts:
        transcripts = dict.fromkeys(sweeps, folder / visit.transcripts)
    plate = folder / visit.bite_plate.sweep if visit.bite_plate else None
    return [
        Recording(name, path, audio.get(name), grids.get(name), transcripts.get(name))
        for name, path in sweeps.items()
        if path != plate
    ]


def _by_name(folder: Path, pattern: str) -> dict[str, Path]:
    """Files by what the * stands for. The rest of the file's name may be in any letter case."""
    before, _, after = Path(pattern).name.partition("*")
    paths = sorted((folder / pattern).parent.glob("[!.]*"))
    return {
        path.name[len(before) : len(path.name) - len(after)]: path
        for path in paths
        if len(path.name) > len(before + after)
        and path.name.lower().startswith(before.lower())
        and path.name.lower().endswith(after.lower())
    }


def _at_least_one(folder: Path, pattern: str, key: str) -> dict[str, Path]:
    if found := _by_name(folder, pattern):
        return found
    raise AaitkError(f"{folder} has no file like {pattern}; correct `{key}` in the YAML")


def read_transcripts(visit: Visit, recordings: Collection[Recording]) -> dict[str, str]:
    """A recording's name -> its text."""
    paths = {recording.name: recording.transcript for recording in recordings if recording.transcript}
    if not paths or "*" in (visit.transcripts or ""):
        return {name: read_text(path) for name, path in paths.items()}
    return _read_table(next(iter(paths.values())), recordings)


def _read_table(path: Path, recordings: Collection[Recording]) -> dict[str, str]:
    """Rows that start with a recording's name. Others, such as a title, a header or another visit's, are passed by."""
    names = {recording.name: recording.name for recording in recordings}
    for recording in recordings:
        files = filter(None, (recording.ema, recording.audio))
        # A spreadsheet takes the zeros off 0023.
        spellings = [recording.name, recording.name.lstrip("0"), *(n for file in files for n in (file.name, file.stem))]
        for spelling in filter(None, spellings):
            names.setdefault(spelling.casefold(), recording.name)
    texts: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        for separator in "\t;,| ":
            cells = _cells(line, separator, f"{path}, line {number}")
            if len(cells) < 2 or not (name := names.get(cells[0]) or names.get(cells[0].casefold())):
                continue
            if separator != " " and len(cells) > 2:
                raise AaitkError(f"{path}, line {number}: more than a name and a text; keep two columns, or quote it")
            text = " ".join(cells[1:]).strip("\t;,| ")
            if texts.setdefault(name, text) != text:
                raise AaitkError(f"{path}, line {number}: {name} has a second text; delete the wrong line")
            break
    if not texts:
        example = next(iter(recordings)).name
        raise AaitkError(
            f"{path} names none of the recordings in its first column; write lines like `{example} the text`"
        )
    if len(texts) < len(recordings):
        logger.warning("%s has no text for %d of %d recordings", path, len(recordings) - len(texts), len(recordings))
    return texts


def _cells(line: str, separator: str, where: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise AaitkError(f"{where}: {error}; give one recording's text on each line") from error
    return [cell.strip() for cell in cells if cell.strip()]
