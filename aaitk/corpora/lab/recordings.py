"""Pairing a visit's EMA files with their audio, TextGrids and transcripts."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.data.name_table import TRANSCRIPT, read_by_name
from aaitk.errors import AaitkError
from aaitk.io.text import composed, read_text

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
    return [
        Recording(name, path, audio.get(name), grids.get(name), transcripts.get(name))
        for name, path in sweeps.items()
        if path not in calibration_files(visit, folder)
    ]


def calibration_files(visit: Visit, folder: Path) -> list[Path]:
    """The bite plate's sweep and the palate's trace, which hold no speech."""
    return [folder / name for name in (visit.bite_plate.sweep if visit.bite_plate else None, visit.palate) if name]


def _by_name(folder: Path, pattern: str) -> dict[str, Path]:
    """Files by what the * stands for. The rest of the file's name may be in any letter case."""
    before, _, after = composed(Path(pattern).name).partition("*")
    paths = {composed(path.name): path for path in sorted((folder / pattern).parent.glob("[!.]*"))}
    return {
        name[len(before) : len(name) - len(after)]: path
        for name, path in paths.items()
        if len(name) > len(before + after)
        and name.lower().startswith(before.lower())
        and name.lower().endswith(after.lower())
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
