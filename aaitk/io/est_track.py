"""Edinburgh Speech Tools tracks, binary and text, as in MOCHA-TIMIT."""

import re
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import Sweep, coordinate_columns, gather

EST_MAGIC = b"EST_File"
MAX_HEADER_BYTES = 1 << 16
BYTE_ORDERS = {"01": "<f4", "10": ">f4"}
MOCHA_CHANNELS = (
    *("ui_x", "li_x", "ul_x", "ll_x", "tt_x", "ui_y", "li_y", "ul_y", "ll_y", "tt_y"),
    *("tb_x", "td_x", "v_x", "****", "bn_x", "tb_y", "td_y", "v_y", "****", "bn_y"),
)


def read_est_track(path: Path) -> Sweep:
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
