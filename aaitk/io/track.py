"""Sensor positions over time, in the toolkit's coordinates."""

from dataclasses import dataclass

import numpy as np

ARTICULATORS = ("TT", "TB", "TD", "UL", "LL", "LI")  # tongue tip, blade and dorsum; lips; lower incisor


@dataclass(frozen=True)
class EmaTrack:
    """Millimetres; x forward, y up, z lateral. Sample i lies i / rate seconds after the audio's start."""

    values: np.ndarray  # (samples, channels) float32 mm, NaN in gaps
    channels: tuple[str, ...]  # "TT_x", "TT_y", ...
    rate: float  # Hz
