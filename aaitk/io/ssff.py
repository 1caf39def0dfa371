"""SSFF, the signal files of EMU and emuR: a text header, then one binary record for each frame."""

import glob
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.origin import MEASURED, UNKNOWN
from aaitk.io.streams import create_file
from aaitk.io.sweep import Sweep, check_size, coordinate_columns, gather
from aaitk.io.trajectory_files import as_key

SSFF_MAGIC = b"SSFF -- (c)"
HEADER_END = "-" * 17
MAX_HEADER_BYTES = 1 << 16
BYTE_ORDERS = {"IBM-PC": "<", "VAX": "<", "SPARC": ">"}
TYPES = {"CHAR": "i1", "BYTE": "u1", "SHORT": "i2", "LONG": "i4", "FLOAT": "f4", "DOUBLE": "f8"}
OUR_COMMENT = "Comment CHAR aaitk: mm; x forward; y up; z right"  # the format has no field for a unit or for axes
# emuR refuses a segment that ends after the track, and a recording ends up to this long after its last frame.
HELD_SECONDS, HELD_KEY = 0.0225, "Held_Records"
POSITION = re.compile(r"_pos(?=[xyz]$)")  # as in tt_posx; tt_orix is an orientation
# By the file's suffix. The columns' names would mislead: `tb` is the tongue's back there.
OUR_NAMES = {"t_tip": "TT", "t_mid": "TB", "t_back": "TD", "upper_lip": "UL", "lower_lip": "LL", "jaw": "LI"}


@dataclass(frozen=True)
class SsffHeader:
    rate: float  # Hz
    start: float  # seconds, of the first record
    record: np.dtype  # a field for each column, of shape (values,)
    size: int  # bytes
    is_ours: bool
    held: int  # copies of the last record, which are not data

    @property
    def names(self) -> tuple[str, ...]:
        return self.record.names or ()


def is_ssff(path: Path) -> bool:
    if not path.is_file():  # opening a named pipe would wait for ever
        return False
    with path.open("rb") as file:
        return file.read(len(SSFF_MAGIC)) == SSFF_MAGIC


def read_ssff_header(path: Path) -> SsffHeader:
    with path.open("rb") as file:
        top = file.read(MAX_HEADER_BYTES)
    end = re.search(rb"^%b\r?\n" % HEADER_END.encode(), top, re.M)
    if not end:
        raise AaitkError(f"{path}: the SSFF header has no end; the file is cut short, so copy it again")
    lines = [line.split() for line in top[: end.start()].decode(errors="replace").split("\n")]
    header = {words[0]: words[1] for words in lines if len(words) > 1}
    damaged = AaitkError(f"{path}: the SSFF header lacks a usable Machine, Record_Freq or Column; export it again")
    try:
        order = BYTE_ORDERS[header["Machine"]]
        rate, start = float(header["Record_Freq"]), float(header.get("Start_Time", 0))
        columns = [words[1:4] for words in lines if words[:1] == ["Column"]]
        record = np.dtype([(name, order + TYPES[kind], (int(count),)) for name, kind, count in columns])
        held = int(next((words[-1] for words in lines if words[:1] == [HELD_KEY]), 0))
    except (KeyError, ValueError) as error:
        raise damaged from error
    if record.itemsize <= 0 or not 0 < rate < math.inf:
        raise damaged
    return SsffHeader(rate, start, record, end.end(), OUR_COMMENT.split() in lines, held)


def read_ssff(path: Path) -> tuple[SsffHeader, dict[str, np.ndarray]]:
    """The header, and each column's name -> (frames, values)."""
    check_size(path)
    header = read_ssff_header(path)
    body = path.read_bytes()[header.size :]
    if not body or len(body) % header.record.itemsize:
        raise AaitkError(f"{path} does not end with a whole SSFF record; it is cut short or damaged, so copy it again")
    records = np.frombuffer(body, header.record)[: -header.held or None]
    return header, {name: records[name] for name in header.names}


def write_ssff(path: Path, values: np.ndarray, channels: Sequence[str], rate: float, start: float) -> None:
    """(frames, channels) as a column for each channel. Frames before time 0 are left out: emuR refuses them."""
    early = max(0, math.ceil(-start * rate - 1e-6))
    if early >= len(values):
        raise AaitkError(f"cannot write {path}: SSFF holds only frames from time 0 on, and there are none; use CSV")
    held = int(HELD_SECONDS * rate)
    header = [
        f"{SSFF_MAGIC.decode()} SHLRC",
        "Machine IBM-PC",
        f"Record_Freq {rate:.9f}",
        f"Start_Time {max(0.0, start + early / rate):.9f}",
        *(f"Column {as_key(name)} DOUBLE 1" for name in channels),  # the only type that ch_track reads too
        OUR_COMMENT,
        f"{HELD_KEY} LONG {held}",
        HEADER_END,
    ]
    with create_file(path) as file:
        file.write("".join(f"{line}\n" for line in header).encode())
        file.write(np.pad(values[early:], ((0, held), (0, 0)), "edge").astype("<f8").tobytes())


def read_ssff_sweep(path: Path) -> Sweep:
    """EMU has a file for each sensor, and any of them brings the recording's other sensors with it."""
    header, sensors = _read_sensors(path)
    frames = len(next(iter(sensors.values())))
    sweep = Sweep("SSFF", sensors, times=header.start + np.arange(frames) / header.rate, origin=UNKNOWN)
    if header.is_ours:
        return replace(sweep, format="trajectory SSFF", unit="mm", forward="x", up="y")
    if _is_one_sensor(header):
        by_suffix = _all_sensors(path, (frames, header.rate, header.start))
        sensors = {OUR_NAMES.get(name.lower(), name): positions for name, positions in by_suffix.items()}
        sweep = replace(sweep, sensors=sensors if len(sensors) == len(by_suffix) else by_suffix, pointers=by_suffix)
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


def _all_sensors(path: Path, expected: tuple[int, float, float]) -> dict[str, np.ndarray]:
    by_suffix = {}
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
    return by_suffix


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
