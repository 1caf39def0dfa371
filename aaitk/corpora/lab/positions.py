"""A visit's sensor positions: named, held still, and on the audio's clock."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from aaitk.config.ema_layout import EmaLayout
from aaitk.config.lab import Visit
from aaitk.ema.head_correction import without_sensors
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import start_at_zero
from aaitk.errors import AaitkError
from aaitk.trajectories import Trajectories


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
