"""Carstens AG500 and AG501 position files."""

import re
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import Sweep

AG501_MAGIC = b"AG50xDATA_V"
VALUES_PER_SENSOR = 7  # x, y, z, phi, theta, RMS, extra
AG500_SENSORS, AG500_RATE = 12, 200.0
FIELD_RADIUS_MM = 2000  # far beyond the 150 mm that the devices measure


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
    return carstens_sweep(format, {str(n + 1): frames[:, n, :3] for n in range(channels)}, rate)
