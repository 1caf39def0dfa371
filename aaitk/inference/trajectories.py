"""What an inversion gives."""

from dataclasses import dataclass

import numpy as np

from aaitk.dsp.clock import frame_times
from aaitk.ema.tract_variables import unit_of


@dataclass(frozen=True)
class Trajectories:
    values: np.ndarray  # (frames, channels) float32, in `units`
    channels: tuple[str, ...]
    mouth: str  # whose millimetres these are
    deviations: np.ndarray | None = None  # (frames, channels) standard deviations, in `units`

    @property
    def times(self) -> np.ndarray:
        """(frames,) seconds."""
        return frame_times(len(self.values))

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(map(unit_of, self.channels))

    def __getitem__(self, channel: str) -> np.ndarray:
        return self.values[:, {name: column for column, name in enumerate(self.channels)}[channel]]
