"""Running a network on fewer frames than the clock has."""

import torch
from torch import Tensor

from aaitk.nn.layout import Layout


class Thinning:
    """Keeps every `stride`-th frame of each utterance in `like`, from its first. `layout` is that of the kept."""

    def __init__(self, stride: int, like: Tensor, layout: Layout | None) -> None:
        frames = torch.arange(like.shape[0], device=like.device)
        if layout is None:
            self.layout = None
            self._kept = frames[::stride]
            self._before = frames // stride
            self._after = (self._before + 1).minimum(self._before[-1])
        else:
            self.layout = Layout([-(-length // stride) for length in layout.lengths], layout.device)
            self._kept = layout.rows_every(stride)
            self._before = torch.searchsorted(self._kept, frames, right=True) - 1
            self._after = self.layout.rows_at([1])[self._before, 0]
        self._share = (frames - self._kept.index_select(0, self._before))[:, None] / stride

    def thin(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._kept)

    def interpolate(self, x: Tensor) -> Tensor:
        """(kept frames, dim) to (frames, dim), along straight lines. An utterance's last kept frame is held."""
        return torch.lerp(x.index_select(0, self._before), x.index_select(0, self._after), self._share)
