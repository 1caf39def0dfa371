"""Telling an EMA file's format."""

from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.carstens import AG501_MAGIC, read_ag500, read_ag501
from aaitk.io.ema_table import read_ema_table
from aaitk.io.est_track import EST_MAGIC, read_est_track
from aaitk.io.matlab import MATLAB_MAGIC
from aaitk.io.mview import read_mat_sweep
from aaitk.io.sweep import Sweep, check_size


def read_sweep(path: Path, columns: int | None = None) -> Sweep:
    """The file's own numbers. Its first bytes tell the format; only AG500 files, which have none, go by suffix."""
    check_size(path)
    with path.open("rb") as file:
        start = file.read(16)
    with np.errstate(over="ignore", invalid="ignore"):  # damaged floats may be huge, or signalling NaNs
        if start.startswith(AG501_MAGIC):
            return read_ag501(path)
        if start.startswith(EST_MAGIC):
            return read_est_track(path)
        if start.startswith(MATLAB_MAGIC) or path.suffix.lower() == ".mat":
            return read_mat_sweep(path, columns)
        if start.startswith((b"RIFF", b"fLaC", b"NIST_1A")):
            raise AaitkError(f"{path} is audio, not EMA; give the file of sensor positions")
        if path.suffix.lower() == ".pos":
            return read_ag500(path)
        return read_ema_table(path, columns)
