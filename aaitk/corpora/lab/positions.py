"""A visit's sensor positions: named, held still, and on the audio's clock."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from aaitk.config.lab import Visit
from aaitk.ema.head_correction import correct_head, head_frame_of, named_references, without_sensors
from aaitk.ema.reading import as_recorded, read_ema, read_sweep, start_at_zero
from aaitk.errors import AaitkError
from aaitk.trajectories import Trajectories


def position_reader(visit: Visit, folder: Path, first_sweep: Path) -> Callable[[Path], Trajectories]:
    """`first_sweep` settles any axes that the YAML leaves open and, without a bite plate, the head's pose."""
    frame, plate = None, visit.bite_plate if visit.head_correction == "apply" else None
    if plate and not (visit.forward or visit.up):
        visit = visit.model_copy(update={"forward": "x", "up": "y"})  # any will do: the plate sets the axes
    if (sweep := read_sweep(first_sweep, visit.columns)).axes_may_differ:
        visit = visit.model_copy(update=as_recorded(first_sweep, sweep, visit).axes)
    if visit.head_correction == "apply":
        references = named_references(visit.sensors, visit.reference)
        visit = visit.model_copy(update={"sensors": {**visit.sensors, **references}})
        pose = folder / plate.sweep if plate else first_sweep
        frame = head_frame_of(pose, read_sweep(pose, visit.columns), visit, references, plate)

    def read(path: Path) -> Trajectories:
        track = read_ema(path, visit)
        if not visit.sensors and re.match(r"ch\d+_", track.channels[0], re.IGNORECASE):
            raise AaitkError(f"{path} does not name its sensors; add them to the YAML, as in sensors: {{TT: 7, UL: 8}}")
        if frame:
            track = without_sensors(correct_head(track, frame, path), frame.reference)
        return start_at_zero(path, replace(track, start=visit.audio_offset_s))

    return read
