"""A visit's recordings, in the files that its YAML gives patterns for."""

from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.data.finding import by_pattern
from aaitk.data.recording import Labels, Recording
from aaitk.data.recording_set import RecordingSet
from aaitk.errors import AaitkError


def find_recordings(visit: Visit, folder: Path) -> RecordingSet:
    """One for each EMA file in the visit's `folder`."""
    assert visit.ema
    if not (sweeps := by_pattern(folder, visit.ema)):
        raise AaitkError(f"{folder} has no file like {visit.ema}; check the corpus's folder, and `ema` and `speakers`")
    audio_pattern = visit.audio or str(Path(visit.ema).with_suffix(".wav"))
    if not sweeps.keys() & (audio := by_pattern(folder, audio_pattern)).keys():
        raise AaitkError(f"{folder} has no {audio_pattern} named as one of its {visit.ema}; set `audio` in the YAML")
    grids, texts, table = {}, {}, None
    if visit.phone_tier or visit.segment_tier:
        grids = _at_least_one(folder, visit.textgrid or str(Path(audio_pattern).with_suffix(".TextGrid")), "textgrid")
    if visit.transcripts and "*" in visit.transcripts:
        texts = _at_least_one(folder, visit.transcripts, "transcripts")
    elif visit.transcripts:
        table = folder / visit.transcripts
    found = []
    for stem in (stem for stem, file in sweeps.items() if file not in calibration_files(visit, folder)):
        each = Recording(
            stem, audio.get(stem, sweeps[stem]), audio_source=audio.get(stem), trajectory_file=sweeps[stem]
        )
        each.label_source = Labels(grids[stem]) if stem in grids else None
        each.beside = [texts[stem]] if stem in texts else []
        found.append(each)
    return RecordingSet(found, transcripts=table)


def calibration_files(visit: Visit, folder: Path) -> list[Path]:
    """The bite plate's sweep and the palate's trace, which hold no speech."""
    return [folder / name for name in (visit.bite_plate.sweep if visit.bite_plate else None, visit.palate) if name]


def _at_least_one(folder: Path, pattern: str, key: str) -> dict[str, Path]:
    if found := by_pattern(folder, pattern):
        return found
    raise AaitkError(f"{folder} has no file like {pattern}; correct `{key}` in the YAML")
