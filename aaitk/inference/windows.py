"""The windows in which a network hears a recording, in training as in use, and the joining of its outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.config.design import Design
from aaitk.dsp.clock import FRAME_RATE
from aaitk.features.front_end import FrontEnd, Talker

SPARE_FRAMES = 3  # around a part, whose ends fall between frames


@dataclass(frozen=True)
class Windows:
    """Each window's `margin` frames next to a neighbour are dropped. The `fade` frames after those are shared."""

    longest: int
    margin: int
    fade: int
    stride: int = 1  # windows start on frames that the network would hear in one piece

    @classmethod
    def of(cls, system: Design) -> Self:
        return cls(system.windows.longest, system.windows.margin, system.windows.fade, system.network.stride)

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

    def join(self, spans: Sequence[slice], outputs: Iterable[Mapping[str, Any]], xp: Any = np) -> dict[str, Any]:
        """From the named (frames, dim) outputs of each window, those of the whole. `xp` is numpy, or torch."""
        joined: dict[str, Any] = {}
        for window, own in zip(spans, outputs, strict=True):
            self.add(joined, spans[-1].stop, window, own, xp)
        return joined

    def add(self, joined: dict[str, Any], frames: int, window: slice, outputs: Mapping[str, Any], xp: Any = np) -> None:
        """One step of `join`, for a whole of so many frames. Windows come in order, and any left out leave NaN."""
        for name, values in outputs.items():
            if name not in joined:
                joined[name] = xp.full((frames, values.shape[1]), xp.nan, dtype=values.dtype, device=values.device)
            if not window.start:
                joined[name][window] = values
                continue
            rise = xp.linspace(0, 1, self.fade + 2, dtype=values.dtype, device=values.device)[1:-1, None]
            own, new = joined[name][window][self.margin :], values[self.margin :]
            own[: self.fade] += rise * (new[: self.fade] - own[: self.fade])
            own[self.fade :] = new[self.fade :]


def windows_of(system: Design, audio: Audio) -> list[slice]:
    """Each window's frames. Only an encoder's windows are short enough to need the pauses."""
    return Windows.of(system).covering(audio.frames, audio.pauses() if system.encoder else ())


def heard(
    system: Design, front_end: FrontEnd, audio: Audio, talker: Talker | None, parts: Sequence[slice] = ()
) -> tuple[list[slice], Iterator[np.ndarray]]:
    """Each window's frames, and its input: (frames, dim) features, or for an encoder (frames, 160) samples.

    With `parts`, in seconds, only the windows that their frames need.
    """
    spans = windows_of(system, audio)
    wanted = [(part.start * FRAME_RATE - SPARE_FRAMES, part.stop * FRAME_RATE + SPARE_FRAMES) for part in parts]
    spans = [span for span in spans if any(span.start < last and first < span.stop for first, last in wanted)] or spans
    return spans, audio.rows(spans) if system.encoder else audio.features(front_end, talker, spans)
