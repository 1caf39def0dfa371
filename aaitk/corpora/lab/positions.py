"""A visit's sensor positions: named, held still, and on the audio's clock."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from aaitk.config.head_correction import BitePlate, HeadCorrection
from aaitk.config.lab import Visit
from aaitk.ema.head_correction import HeadFrame, correct_head, fit_head_frame
from aaitk.errors import AaitkError
from aaitk.io.ema import read_ema
from aaitk.io.ema_clock import start_at_zero
from aaitk.io.track import EmaTrack


def position_reader(visit: Visit, folder: Path, first_sweep: Path) -> Callable[[Path], EmaTrack]:
    """Without a bite plate, the head is held as it was in `first_sweep`."""
    frame = _head_frame(visit, folder, first_sweep) if visit.head_correction == "apply" else None

    def read(path: Path) -> EmaTrack:
        if frame:
            track = correct_head(_read(path, visit, {**visit.sensors, **_references(visit)}), frame, path)
            kept = [i for i, name in enumerate(track.channels) if name.rpartition("_")[0] not in frame.reference]
            track = replace(track, values=track.values[:, kept], channels=tuple(track.channels[i] for i in kept))
        else:
            track = read_ema(path, visit)
        if not visit.sensors and track.channels[0].startswith("ch"):
            raise AaitkError(f"{path} does not name its sensors; add them to the YAML, as in sensors: {{TT: 7, UL: 8}}")
        return start_at_zero(path, track, visit.audio_offset_s)

    return read


def _references(visit: Visit) -> dict[str, int | str]:
    """Each is given by its channel, or by its name in the sensor map."""
    return {
        name if name in visit.sensors else f"reference_{name}": visit.sensors.get(name, name)
        for name in visit.reference
    }


def _head_frame(visit: Visit, folder: Path, first_sweep: Path) -> HeadFrame:
    references = _references(visit)
    sweep, on_plate, plate = first_sweep, {}, None
    if given := visit.bite_plate:
        sweep = folder / given.sweep
        on_plate = {"front": given.front, "left": given.left, "right": given.right}
        plate = BitePlate(front="front", left="left", right="right", offset_mm=given.offset_mm)
    track = _read(sweep, visit, {**references, **on_plate})
    return fit_head_frame(track, HeadCorrection(reference=tuple(references), bite_plate=plate), sweep)


def _read(path: Path, visit: Visit, sensors: Mapping[str, int | str]) -> EmaTrack:
    return read_ema(path, visit.model_copy(update={"sensors": sensors}))
