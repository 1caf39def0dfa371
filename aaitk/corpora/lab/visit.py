"""One visit of a lab's speaker: its recordings, by the YAML's patterns, and their sensor positions."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from aaitk.config.ema_layout import EmaLayout
from aaitk.config.lab import Visit
from aaitk.data.finding import by_pattern
from aaitk.data.recording import Labels, Recording
from aaitk.data.recording_set import RecordingSet
from aaitk.ema.head_correction import without_sensors
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import start_at_zero
from aaitk.errors import AaitkError
from aaitk.trajectories import Trajectories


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


def visit_reader(visit: Visit, folder: Path) -> EmaReader:
    reader = EmaReader(**visit.model_dump(include=set(EmaLayout.model_fields)))
    if visit.head_correction == "apply":
        reader = replace(reader, reference=visit.reference)
        if plate := visit.bite_plate:
            sweep = folder / plate.sweep
            return replace(reader, bite_plate=sweep, plate_sensors=plate.corners, plate_offset=plate.offset_mm)
    return reader


def position_reader(visit: Visit, folder: Path, first_sweep: Path) -> Callable[[Path], Trajectories]:
    """`first_sweep` settles any axes that the YAML leaves open and, without a bite plate, the head's pose."""
    reader = visit_reader(visit, folder)
    axes = reader.read(first_sweep).axes
    reader = replace(reader, forward=axes["forward"], up=axes["up"])

    def read(path: Path) -> Trajectories:
        track = without_sensors(reader.read(path, first_sweep).track, reader.references)
        if not visit.sensors and re.match(r"ch\d+_", track.channels[0], re.IGNORECASE):
            raise AaitkError(f"{path} does not name its sensors; add them to the YAML, as in sensors: {{TT: 7, UL: 8}}")
        return start_at_zero(path, replace(track, start=track.start + visit.audio_offset_s))

    return read
