"""Running a network over a long recording in overlapping windows, and joining its outputs without a seam."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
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
    stride: int = 1  # windows start on frames that the network would hear in one piece

    @classmethod
    def for_system(cls, system: System, encoder_limit: int | None) -> Self:
        """`encoder_limit` is the most frames that the model's encoder can take, if it has one."""
        if encoder_limit:
            longest = min(encoder_limit, ENCODER_LONGEST)
            return cls(longest, min(ENCODER_MARGIN, longest // 8), min(FADE, longest // 8), system.network.stride)
        margin = deltas.ORDERS * deltas.REACH + max(map(_reach, system.networks))
        margin += _reach(system.classifier.network) if system.classifier else 0
        return cls(max(LONGEST, 8 * margin), margin, FADE, system.network.stride)

    @property
    def overlap(self) -> int:
        return 2 * self.margin + self.fade

    def covering(self, frames: int, pauses: Iterable[slice] = ()) -> list[slice]:
        """Windows meet inside the pauses where they can, so that a sentence is heard whole."""
        if frames <= self.longest:
            return [slice(0, frames)]
        firsts, last = [0], frames - self.overlap
        for start in chain.from_iterable(map(self._starts_in, pauses)):
            if firsts[-1] + self.overlap <= start <= last - self.fade:
                firsts.append(start)
        starts = []
        for first, following in pairwise([*firsts, last]):
            count = -(-(following - first) // (self.longest - self.overlap - self.stride + 1))
            starts += [first + (following - first) * number // count for number in range(count)]
        starts = [start - start % self.stride for start in starts]
        return [slice(start, following + self.overlap) for start, following in pairwise([*starts, last])]

    def _starts_in(self, pause: slice) -> list[int]:
        """A long pause gets a window of its own, and a short one holds a fade."""
        if pause.stop - pause.start >= 2 * self.overlap:
            return [pause.start, pause.stop - self.overlap]
        return [(pause.start + pause.stop - self.overlap) // 2] if pause.stop - pause.start >= self.fade else []

    def join(self, spans: Sequence[slice], outputs: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """From the named (frames, dim) outputs of each window that `covering` gave, those of the whole."""
        joined: dict[str, np.ndarray] = {}
        rise = np.linspace(0, 1, self.fade + 2, dtype=np.float32)[1:-1, None]
        for window, output in zip(spans, outputs, strict=True):
            for name, values in output.items():
                if not window.start:
                    joined[name] = np.empty((spans[-1].stop, values.shape[1]), np.float32)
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
    heard = network.stride * (max(map(abs, network.splice)) + core)
    return max(heard, network.offset_reach) + network.stride - 1 + lowpass.TAPS // 2 * network.post_filter
