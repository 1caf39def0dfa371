"""A visit's transcripts: a file for each recording, or one table as a spreadsheet saves it."""

import logging
from collections.abc import Collection
from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.corpora.lab.recordings import Recording
from aaitk.errors import AaitkError
from aaitk.io.delimited import SEPARATORS, split_cells
from aaitk.io.text import read_text

logger = logging.getLogger(__name__)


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
        for separator in SEPARATORS:
            cells = [cell.strip() for cell in split_cells(line.strip(), separator) if cell.strip()]
            if len(cells) < 2 or not (name := names.get(cells[0]) or names.get(cells[0].casefold())):
                continue
            if separator != " " and len(cells) > 2:
                raise AaitkError(f"{path}, line {number}: more than a name and a text; keep two columns, or quote it")
            if line.count('"') % 2 and f'{separator}"' in line and separator != " ":
                raise AaitkError(f"{path}, line {number}: a quoted text does not end; put each text on one line")
            text = " ".join(cells[1:]).strip("".join(SEPARATORS))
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
