"""A visit's transcripts: a file for each recording, or one table as a spreadsheet saves it."""

import logging
from collections.abc import Collection
from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.corpora.lab.recordings import Recording
from aaitk.errors import AaitkError
from aaitk.io.name_table import TRANSCRIPT, read_by_name
from aaitk.io.text import read_text

logger = logging.getLogger(__name__)


def read_transcripts(visit: Visit, recordings: Collection[Recording]) -> dict[str, str]:
    """A recording's name -> its text."""
    paths = {recording.name: recording.transcript for recording in recordings if recording.transcript}
    if not paths or "*" in (visit.transcripts or ""):
        return {name: read_text(path) for name, path in paths.items()}
    return _read_table(next(iter(paths.values())), recordings)


def _read_table(path: Path, recordings: Collection[Recording]) -> dict[str, str]:
    spellings = {
        recording.name: [n for file in (recording.ema, recording.audio) if file for n in (file.name, file.stem)]
        for recording in recordings
    }
    texts = {name: text for name, text in read_by_name(path, spellings, TRANSCRIPT).items() if text}
    if not texts:
        example = next(iter(recordings)).name
        raise AaitkError(f"{path} names none of the recordings; write lines like `{example} the text`")
    if len(texts) < len(recordings):
        logger.warning("%s has no text for %d of %d recordings", path, len(recordings) - len(texts), len(recordings))
    return texts
