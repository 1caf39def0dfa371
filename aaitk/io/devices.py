"""Devices' own files of positions: Carstens' AG500 and AG501, MOCHA-TIMIT's EST tracks, and the X-ray microbeam's."""

import re
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import Sweep, coordinate_columns, gather, numbered

AG501_MAGIC = b"AG50xDATA_V"
VALUES_PER_SENSOR = 7  # x, y, z, phi, theta, RMS, extra
AG500_SENSORS, AG500_RATE = 12, 200.0
FIELD_RADIUS_MM = 2000  # far beyond the 150 mm that the devices measure

EST_MAGIC = b"EST_File"
MAX_HEADER_BYTES = 1 << 16
BYTE_ORDERS = {"01": "<f4", "10": ">f4"}
MOCHA_CHANNELS = (
    *("ui_x", "li_x", "ul_x", "ll_x", "tt_x", "ui_y", "li_y", "ul_y", "ll_y", "tt_y"),
    *("tb_x", "td_x", "v_x", "****", "bn_x", "tb_y", "td_y", "v_y", "****", "bn_y"),
)

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")  # the last two on the lower incisor and a lower molar
PELLET_NAMES = {"T1": "TT", "T2": "TB", "T4": "TD", "MNI": "LI"}
MICROBEAM_WIDTH, MICROBEAM_STEP_US, MICROBEAM_GAP = 1 + 2 * len(PELLETS), 6866, 1_000_000


def carstens_sweep(format: str, sensors: dict[str, np.ndarray], rate: float | None = None) -> Sweep:
    """The device writes zeros for a channel that is not in use. Labs with an AG500 agree on no forward axis."""
    in_use = {name: values if values.any() else np.full(values.shape, np.nan) for name, values in sensors.items()}
    forward = None if len(sensors) == AG500_SENSORS else "x"
    return Sweep(format, in_use, rate=rate, unit="mm", forward=forward, up="z", axes_may_differ=True)


def read_ag501(path: Path) -> Sweep:
    content = path.read_bytes()
    start = re.match(AG501_MAGIC + rb"00[23]\r?\n(\d{1,9})\r?\n", content)
    if not start or int(start[1]) > len(content):
        raise AaitkError(f"{path}: the AG501 header is cut short, damaged or newer than V003; copy the file again")
    header = content[: int(start[1])]
    channels = re.search(rb"^NumberOfChannels=(8|16|24)\r?$", header, re.M)
    rate = re.search(rb"^SamplingFrequencyHz=(\d{1,9}(?:\.\d+)?)\r?$", header, re.M)
    if not channels or not rate:
        raise AaitkError(f"{path}: the AG501 header must give 8, 16 or 24 channels and a rate; copy the file again")
    return _read_frames(path, "Carstens AG501", memoryview(content)[len(header) :], int(channels[1]), float(rate[1]))


def read_ag500(path: Path) -> Sweep:
    sweep = _read_frames(path, "Carstens AG500", memoryview(path.read_bytes()), AG500_SENSORS, AG500_RATE)
    # With no header to go by, only the values show that this is not some other file.
    sizes = np.abs(np.concatenate(list(sweep.sensors.values())))
    sizes = sizes[sizes > 0]
    if not sizes.size or np.mean((sizes > 1e-6) & (sizes < FIELD_RADIUS_MM)) < 0.95:
        raise AaitkError(f"{path} has no AG501 header and holds no AG500 positions; check that it is a position file")
    return sweep


def _read_frames(path: Path, format: str, body: memoryview, channels: int, rate: float) -> Sweep:
    if not body or len(body) % (4 * VALUES_PER_SENSOR * channels):
        raise AaitkError(
            f"{path} does not hold whole {format} frames of {channels} channels; "
            "it is cut short or is not a position file, so copy it again"
        )
    frames = np.frombuffer(body, "<f4").reshape(-1, channels, VALUES_PER_SENSOR)
    return carstens_sweep(format, numbered(frames[..., :3].swapaxes(0, 1)), rate)


def read_est_track(path: Path) -> Sweep:
    """Of the Edinburgh Speech Tools, binary or text."""
    content = path.read_bytes()
    end = re.search(rb"^EST_Header_End\r?\n", content[:MAX_HEADER_BYTES], re.M)
    if not end:
        raise AaitkError(f"{path}: the EST header has no end; the file is cut short, so copy it again")
    lines = content[: end.start()].decode("latin-1").splitlines()
    header = {words[0]: words[1].strip() for line in lines if len(words := line.split(maxsplit=1)) == 2}
    sizes = [header.get(key, "") for key in ("NumFrames", "NumChannels")]
    if header.get("EST_File") != "Track" or not all(re.fullmatch("[1-9][0-9]{0,17}", size) for size in sizes):
        raise AaitkError(f"{path} is not an EST track with frames and channels; check that it is the EMA file")
    frames, channels = map(int, sizes)
    has_flags = "BreaksPresent" in header
    width = 1 + has_flags + channels

    values = _read_values(path, header, content[end.end() :])
    if len(values) != frames * width:
        raise AaitkError(
            f"{path}: the header promises {frames} frames of {channels} channels, but {len(values) // width} follow; "
            "the file is cut short or damaged, so copy it again"
        )
    matrix = values.reshape(frames, width)
    names = tuple(header.get(f"Channel_{channel}", "") for channel in range(channels))
    return track_sweep(path, "EST track", matrix if has_flags else np.insert(matrix, 1, 1, axis=1), names)


def _read_values(path: Path, header: dict[str, str], body: bytes) -> np.ndarray:
    try:
        if header.get("DataType") == "ascii":
            return np.fromiter((float(word[0]) for word in re.finditer(rb"\S+", body.rstrip(b"\0"))), float)
        if header.get("DataType") == "binary" and header.get("ByteOrder") in BYTE_ORDERS:
            # Some writers end the file with a newline. The caller counts the whole values.
            return np.frombuffer(body, BYTE_ORDERS[header["ByteOrder"]], count=len(body) // 4)
    except ValueError as error:
        raise AaitkError(f"{path}: the EST track's values are cut short or damaged; copy it again") from error
    raise AaitkError(f"{path}: the EST header gives no known DataType and ByteOrder; rewrite it with ch_track")


def track_sweep(path: Path, format: str, matrix: np.ndarray, names: tuple[str, ...]) -> Sweep:
    """From (frames, 2 + channels) rows: the time, a flag that is 0 in a break, and the channels."""
    values = np.where(matrix[:, 1:2] == 0, np.nan, matrix[:, 2:])
    sensors = {name: gather(values, columns) for name, columns in coordinate_columns(path, names).items()}
    if {name for name in MOCHA_CHANNELS if name != "****"} <= set(names):
        return Sweep(f"{format} of MOCHA-TIMIT", sensors, times=matrix[:, 0], unit="0.01mm", forward="-x", up="y")
    return Sweep(format, sensors, times=matrix[:, 0])


def is_microbeam(path: Path, matrix: np.ndarray) -> bool:
    is_named, width = path.suffix.lower() == ".txy", matrix.shape[1]
    if is_named and width != MICROBEAM_WIDTH:
        raise AaitkError(f"{path} has {width} columns, and a microbeam record has 17; copy it again, unedited")
    return is_named or (width == MICROBEAM_WIDTH and bool((np.diff(matrix[:, 0]) == MICROBEAM_STEP_US).any()))


def microbeam_sweep(matrix: np.ndarray) -> Sweep:
    """From Wisconsin's .txy: rows of a time in microseconds, then x and y of 8 pellets in micrometres."""
    pairs = matrix[:, 1:].reshape(len(matrix), -1, 2).swapaxes(0, 1)
    pairs = np.where((np.abs(pairs) >= MICROBEAM_GAP).any(axis=2, keepdims=True), np.nan, pairs)
    pellets = {name: gather(pair, [0, 1, -1]) for name, pair in zip(PELLETS, pairs, strict=True)}
    sensors = {PELLET_NAMES.get(name, name): positions for name, positions in pellets.items()}
    times = matrix[:, 0] / 1e6
    return Sweep("X-ray microbeam", sensors, times=times, unit="um", forward="x", up="y", pointers=pellets)
