"""How a lab's EMA files are to be read: which sensors, in what unit and axes, and how the head is held still."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import BitePlate, EmaLayout
from aaitk.config.loading import validate
from aaitk.ema.head_correction import correct_head, fit_head_frame, occlusal_axes, turn_to_plate, without_sensors
from aaitk.ema.reading import Reading, as_recorded, as_saved, read_sweep
from aaitk.ema.signals import DERIVED
from aaitk.errors import AaitkError, about, option
from aaitk.io.folders import as_path
from aaitk.io.ssff import sensor_files
from aaitk.io.sweep import coordinate_columns
from aaitk.trajectories import DEVIATION_SUFFIX, SPEED_SUFFIX, Trajectories

BY_DEVICE = "device"  # as the reference: it has made the sensors relative to the head
NO_REFERENCE = "none"  # as the reference: the head moves, and that is accepted
Channels = Mapping[str, int | str]  # a sensor's name -> its number, from 1, or its name in the file


@dataclass(frozen=True, kw_only=True)
class EmaReader:
    """What EMA files do not say themselves, and how to correct them for head movement. See docs/ema-files.md.

    Args:
        sensors: each sensor's channel, as a number from 1 or as its name in the file, like `{"TT": 7, "UL": 8}`. By
            default, every sensor in the file is read.
        rate, unit, forward, up, columns: as in `EmaLayout`.
        reference: three or more sensors on the skull, by channel or by name; or `"device"`, if the device has removed
            head movement; or `"none"`, to accept head movement that cannot be removed.
        rest: the sweep whose pose the head is held in. By default it is the talker's first.
        bite_plate: a sweep with a bite plate, which sets the axes and the origin.
        plate_sensors: the channels of the plate's `front` sensor, and of two of `left`, `right` and `back`.
        plate_offset: how many mm the plate's front sensor is in front of the incisors.
    """

    sensors: Channels | None = field(default=None, hash=False)
    rate: float | None = None
    unit: str | None = None
    forward: str | None = None
    up: str | None = None
    columns: int | None = None
    reference: Sequence[int | str] | None = field(default=None, hash=False)
    rest: str | os.PathLike[str] | None = None
    bite_plate: str | os.PathLike[str] | None = None
    plate_sensors: Channels | None = field(default=None, hash=False)
    plate_offset: float | None = None

    def __post_init__(self) -> None:
        reference, plate = option("reference"), option("bite_plate")
        references = self.references  # which also checks the layout
        if (self.rest or self.bite_plate) and not self.holds_head:
            raise AaitkError(f"{option('rest')} and {plate} need {reference}, the sensors that are fixed to the skull")
        if self.rest and self.bite_plate:
            raise AaitkError(f"{option('rest')} and {plate} each set the head's pose; give one")
        if bool(self.bite_plate) != bool(self.plate_sensors) or (self.plate_offset and not self.bite_plate):
            raise AaitkError(f"a bite plate needs both {plate}, its sweep, and {option('plate_sensors')}, its channels")
        if not self._plate() and self.reference == BY_DEVICE:
            raise AaitkError(f"{option('reference', BY_DEVICE)} leaves nothing to do without {plate}; leave it out")
        if self.holds_head and self.reference != BY_DEVICE and len(references) < 3:
            raise AaitkError(f"{reference} needs a list of at least 3 different sensors on the skull")

    def __bool__(self) -> bool:
        return bool(self.given)

    @property
    def given(self) -> list[str]:
        """The names of the arguments that were given."""
        return [each.name for each in fields(self) if getattr(self, each.name)]

    @property
    def holds_head(self) -> bool:
        return bool(self.reference) and self.reference != NO_REFERENCE

    @property
    def layout(self) -> EmaLayout:
        stated = {name: getattr(self, name) for name in EmaLayout.model_fields if getattr(self, name) is not None}
        return validate(stated, EmaLayout, "options")

    @property
    def files(self) -> list[Path]:
        """The calibration sweeps, which are read for every recording."""
        return files_read_for([as_path(path) for path in (self.rest, self.bite_plate) if path])

    def read(self, path: str | os.PathLike[str], first: Path | None = None) -> Reading:
        """Without a bite plate or `rest`, the head is held as in the sweep `first`, or else as in this one."""
        path, layout, references = as_path(path), self.layout, self.references
        sweep = read_sweep(path, layout.columns)
        if self.bite_plate and not (layout.forward or layout.up or sweep.forward):
            layout = layout.model_copy(update={"forward": "x", "up": "y"})  # any will do: the plate sets the axes
        unnamed = {name: at for name, at in references.items() if layout.sensors and name not in layout.sensors}
        reading = as_recorded(path, sweep, layout.model_copy(update={"sensors": {**layout.sensors, **unnamed}}))
        if not self.holds_head:
            return reading
        pose = as_path(self.bite_plate or self.rest or first or path)
        hold = _holding(self, pose, pose.exists() and pose.stat().st_mtime_ns, **reading.axes)
        with about(path):
            track = without_sensors(hold(reading.track), unnamed)
        done = "turned to the bite plate's axes" if self.bite_plate else "corrected for head motion"
        return replace(reading, track=track, description=f"{reading.description}; then {done}")

    def track(self, path: str | os.PathLike[str], first: Path | None = None) -> Trajectories:
        """For measuring: less the references, and with a table's other signals. A saved file comes back as it was."""
        saved = as_saved(as_path(path))
        if saved and (not self or saved.origin.cleaned or saved.origin.kind == "predicted"):
            return saved
        try:
            reading = self.read(path, first)
        except AaitkError:
            if self or not (signals_alone := _without_points(as_path(path))):
                raise
            return signals_alone
        track = without_sensors(reading.track, self.references)
        # What was derived from the positions no longer fits them, if they are not read as they stand.
        stale = {name for name in reading.signals if name in DERIVED or name.endswith((SPEED_SUFFIX, DEVIATION_SUFFIX))}
        signals = {name: own for name, own in reading.signals.items() if not (self and name in stale)}
        values = np.column_stack([track.values, *signals.values()]) if signals else track.values
        return Trajectories.from_columns(values, replace(track.record(), columns=(*track.channels, *signals)))

    def probe(self, path: Path, sensor: str | None, speech: Path | None) -> Trajectories:
        """A palate's sweep. Only the `sensor` that drew it is read, by name or by channel: the others may be off.

        `speech` is the visit's first sweep, which gives the head's pose and, with its whole mouth, the axes.
        """
        reader, sensors = self, {name.casefold(): at for name, at in self.layout.sensors.items()}
        if speech and speech.suffix == path.suffix:
            axes = self.read(speech).axes
            reader = replace(reader, forward=axes["forward"], up=axes["up"])
        if channel := (sensors.get(sensor.casefold(), sensor) if sensor else sensors.get("tt")):
            reference = list(self.references.values()) or self.reference
            reader = replace(reader, sensors={sensor or "TT": channel}, reference=reference)
        return without_sensors(reader.read(path, speech).track, reader.references)

    @property
    def references(self) -> dict[str, int | str]:
        """Each reference sensor's name, and its channel. A user gives its channel, or its name in `sensors`."""
        sensors = self.layout.sensors
        given = [] if not self.reference or isinstance(self.reference, str) else list(map(str, self.reference))
        if not sensors:
            return {f"ch{name}" if name.isdigit() else name: name for name in given}
        spelt = {str(at): name for name, at in sensors.items()} | {name.casefold(): name for name in sensors}
        names = (name if name in sensors else spelt.get(name.casefold(), name) for name in given)
        return {name if name in sensors else f"reference_{name}": sensors.get(name, name) for name in names}

    def _plate(self) -> BitePlate | None:
        corners = {corner: str(channel) for corner, channel in (self.plate_sensors or {}).items()}
        return validate({**corners, "offset_mm": self.plate_offset or 0}, BitePlate, "options") if corners else None


@lru_cache(maxsize=4)
def _holding(reader: EmaReader, path: Path, modified: int, **axes: str) -> Callable[[Trajectories], Trajectories]:
    """What brings a sweep into the pose of the one at `path`.

    The reader's own sensors are not read, since the plate may use the channels that the tongue has in other sweeps.
    """
    references, plate = reader.references, reader._plate()
    sensors = references | ({f"plate_{corner}": at for corner, at in plate.corners.items()} if plate else {})
    layout = reader.layout.model_copy(update={"sensors": sensors, **axes})
    track = as_recorded(path, read_sweep(path, layout.columns), layout).track
    with about(path):
        if plate and not references:
            return partial(turn_to_plate, axes=occlusal_axes(track, plate))
        return partial(correct_head, frame=fit_head_frame(track, list(references), plate))


def _without_points(path: Path) -> Trajectories | None:
    """A table of times and signals such as LA or TT_y, in which no point has two coordinates."""
    with suppress(AaitkError):
        table = Trajectories.load(path)
        if all(columns.count(-1) > 1 for columns in coordinate_columns(path, table.channels).values()):
            return table
    return None


def files_read_for(named: Sequence[Path | None]) -> list[Path]:
    """With the further files of a recording that EMU keeps in one for each sensor."""
    files = list(filter(None, named))
    for path in tuple(files):
        with suppress(AaitkError, OSError):  # reading it will name the fault
            files += sensor_files(path)
    return list(dict.fromkeys(files))
