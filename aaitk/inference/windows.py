"""Running a network over a long recording in overlapping windows, and joining its outputs without a seam."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from aaitk.config.system import NetworkSettings, System
from aaitk.dsp import deltas, lowpass

# In frames.
LONGEST = 6000
SETTLING = 300  # for an LSTM to forget where the window began
# An encoder's output depends on where in its input a frame lies, and training has only shown it single sentences.
ENCODER_LONGEST = 500
ENCODER_MARGIN = 25
FADE = 50


@dataclass(frozen=True)
class Windows:
    """Each window's `margin` frames next to a neighbour are dropped. The `fade` frames after those are shared."""

    longest: int
    margin: int
    fade: int

    @classmethod
    def for_system(cls, system: System, encoder_limit: int | None) -> Self:
        """`encoder_limit` is the most frames that the model's encoder can take, if it has one."""
        if encoder_limit:
            longest = min(encoder_limit, ENCODER_LONGEST)
            return cls(longest, min(ENCODER_MARGIN, longest // 8), min(FADE, longest // 8))
        margin = 2 * deltas.REACH + _reach(system.network)
        margin += _reach(system.classifier.network) if system.classifier else 0
        return cls(max(LONGEST, 8 * margin), margin, FADE)

    def covering(self, frames: int) -> list[slice]:
        if frames <= self.longest:
            return [slice(0, frames)]
        overlap = 2 * self.margin + self.fade
        count = -(-(frames - overlap) // (self.longest - overlap))
        starts = [(frames - overlap) * number // count for number in range(count + 1)]
        return [slice(start, following + overlap) for start, following in pairwise(starts)]

    def join(self, frames: int, outputs: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """From the named (frames, dim) outputs of each window of `covering(frames)`, those of the whole."""
        joined: dict[str, np.ndarray] = {}
        rise = np.linspace(0, 1, self.fade + 2, dtype=np.float32)[1:-1, None]
        for window, output in zip(self.covering(frames), outputs, strict=True):
            for name, values in output.items():
                if not window.start:
                    joined[name] = np.empty((frames, values.shape[1]), np.float32)
                    joined[name][window] = values
                    continue
                own, new = joined[name][window][self.margin :], values[self.margin :]
                own[: self.fade] += rise * (new[: self.fade] - own[: self.fade])
                own[self.fade :] = new[self.fade :]
        return joined


def _reach(network: NetworkSettings) -> int:
    """How far from a frame the input can matter to its output."""
    convolutions = network.convs_per_block * 2**network.layers * (1 + network.causal)
    core = {"tcn": convolutions, "dense": 0}.get(network.type, SETTLING)
    return max(max(map(abs, network.splice)) + core, network.offset_reach) + lowpass.TAPS // 2 * network.post_filter
