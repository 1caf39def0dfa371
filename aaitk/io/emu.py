"""EMA in SSFF files: EMU's, where a recording has a file for each sensor, and aaitk's own."""

import glob
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.origin import MEASURED, UNKNOWN
from aaitk.io.ssff import SsffHeader, is_ssff, read_ssff, read_ssff_header
from aaitk.io.sweep import Sweep, coordinate_columns, gather

POSITION = re.compile(r"_pos(?=[xyz]$)")  # as in tt_posx; tt_orix is an orientation
# By the file's suffix. The columns' names would mislead: `tb` is the tongue's back there.
OUR_NAMES = {"t_tip": "TT", "t_mid": "TB", "t_back": "TD", "upper_lip": "UL", "lower_lip": "LL", "jaw": "LI"}


def read_ssff_sweep(path: Path) -> Sweep:
    """A sensor's file brings the recording's other sensors with it."""
    header, sensors = _read_sensors(path)
    frames = len(next(iter(sensors.values())))
    sweep = Sweep("SSFF", sensors, times=header.start + np.arange(frames) / header.rate, origin=UNKNOWN)
    if header.is_ours:
        return replace(sweep, format="trajectory SSFF", unit="mm", forward="x", up="y")
    if _is_one_sensor(header):
        sweep = _with_all_sensors(path, header, sweep)
    elif not any(map(POSITION.search, header.names)) and not is_palate(header):
        return sweep
    return replace(sweep, format="EMU's SSFF", unit="mm", forward="-y", up="z", axes_may_differ=True, origin=MEASURED)


def sensor_files(path: Path) -> list[Path]:
    """All files that are read for this one: those of EMU's sensors that differ from it only in their suffix."""
    if not is_sensor_file(path):
        return [path]
    beside = sorted(path.parent.glob(f"{glob.escape(path.stem)}.*"))
    return [file for file in beside if file.stem == path.stem and is_sensor_file(file)] or [path]


def has_positions(header: SsffHeader) -> bool:
    """EMU keeps formants, pitch and spectra in the same format."""
    return any(re.search("_(pos)?[xy]$", name) for name in header.names)


def is_palate(header: SsffHeader) -> bool:
    return header.names == ("palate_x", "palate_y", "palate_z")


def _is_one_sensor(header: SsffHeader) -> bool:
    return len({name[:-1] for name in header.names if POSITION.search(name)}) == 1


def is_sensor_file(path: Path) -> bool:
    """Refuses one that is empty or has a damaged header, so that no sensor is silently lost."""
    if path.suffix[1:].lower() in OUR_NAMES and path.is_file() and not path.stat().st_size:
        raise AaitkError(f"{path} is empty; copy or export it again")
    return is_ssff(path) and _is_one_sensor(read_ssff_header(path))


def _with_all_sensors(path: Path, header: SsffHeader, sweep: Sweep) -> Sweep:
    assert sweep.times is not None
    by_suffix, expected = {}, (len(sweep.times), header.rate, header.start)
    for file in sensor_files(path):
        other, sensors = _read_sensors(file)
        name, positions = next(iter(sensors.items()))
        if (found := (len(positions), other.rate, other.start)) != expected:
            timing = "{} frames at {:g} Hz from {:g} s"
            raise AaitkError(
                f"{file} has {timing.format(*found)}, but {path.name} has {timing.format(*expected)}; "
                "copy them again, or move away the one that does not belong to the recording"
            )
        by_suffix[name if file.suffix.lower() in ("", ".ssff") else file.suffix[1:]] = positions
    sensors = {OUR_NAMES.get(name.lower(), name): positions for name, positions in by_suffix.items()}
    return replace(sweep, sensors=sensors if len(sensors) == len(by_suffix) else by_suffix, pointers=by_suffix)


def _read_sensors(path: Path) -> tuple[SsffHeader, dict[str, np.ndarray]]:
    header, columns = read_ssff(path)
    names = [name for name, values in columns.items() if values.shape[1] == 1]
    names = [name for name in names if POSITION.search(name)] or names
    found = coordinate_columns(path, [POSITION.sub("_", name) for name in names])
    if not found:
        raise AaitkError(
            f"{path} holds no sensor positions, only {', '.join(map(repr, header.names[:8]))}; "
            "give a file with columns named like tt_posx or TT_x"
        )
    matrix = np.hstack([columns[name] for name in names], dtype=float)
    return header, {sensor: gather(matrix, axes) for sensor, axes in found.items()}
