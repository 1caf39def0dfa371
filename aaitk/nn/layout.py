"""Where each utterance lies in a packed batch: (total frames, dim), end to end, with no padding."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn


class Layout:
    """The lengths of a batch's utterances, in frames, and the row indices that follow from them."""

    def __init__(self, lengths: Sequence[int], device: torch.device | str = "cpu") -> None:
        self.lengths = tuple(int(length) for length in lengths)
        self.device = torch.device(device)
        self.starts = np.cumsum((0, *self.lengths[:-1]))
        self.utterance_of_frame = self._on_device(np.repeat(np.arange(len(self.lengths)), self.lengths))

    def sum_per_utterance(self, x: Tensor) -> Tensor:
        """(total frames, ...) to (utterances, ...)."""
        return x.new_zeros(len(self.lengths), *x.shape[1:]).index_add(0, self.utterance_of_frame, x)

    def rows_at(self, offsets: Sequence[int]) -> Tensor:
        """(total frames, offsets) rows so far from each frame, stopping at the ends of its utterance."""
        return self._rows(lambda length: np.add.outer(np.arange(length), offsets))

    def rows_every(self, stride: int) -> Tensor:
        """Each utterance's first row, and every `stride`-th after it."""
        return self._rows(lambda length: np.arange(0, length, stride))

    def rows_with_edges(self, held: int) -> Tensor:
        """Every row in order, with each utterance's first and last repeated `held` more times."""
        return self._rows(lambda length: np.arange(-held, length + held))

    def spaced_rows(self, gap: int) -> Tensor:
        """(total frames,) the row of each frame once `gap` rows are put between utterances."""
        return torch.arange(sum(self.lengths), device=self.device) + gap * self.utterance_of_frame

    def padded_rows(self, reverse: bool = False) -> Tensor:
        """(total frames,) the row of each frame in a flattened (steps, utterances) grid. Each starts at step 0."""
        steps = (np.arange(length)[:: -1 if reverse else 1] for length in self.lengths)
        return self._on_device(np.concatenate([own * len(self.lengths) + number for number, own in enumerate(steps)]))

    def _rows(self, frames_of: Callable[[int], np.ndarray]) -> Tensor:
        """Of the frames that are chosen from each utterance by its length. Those beyond its ends are moved to them."""
        spans = zip(self.starts, self.lengths, strict=True)
        return self._on_device(np.concatenate([start + frames_of(size).clip(0, size - 1) for start, size in spans]))

    def _on_device(self, rows: np.ndarray) -> Tensor:
        # CUDA takes its own copy at once. MPS would read the array later, when it has been freed.
        return torch.from_numpy(rows).to(self.device, non_blocking=self.device.type == "cuda")


class Chain(nn.ModuleList):
    """Modules that each take a layout, one after another."""

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        for module in self:
            x = module(x, layout)
        return x


class Splice(nn.Module):
    """Joins the frames at the given offsets: (frames, dim) to (frames, offsets x dim). Edge frames are held."""

    def __init__(self, offsets: Sequence[int]) -> None:
        super().__init__()
        self.offsets = tuple(offsets)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if self.offsets == (0,):
            return x
        if layout is None:
            frames = torch.arange(x.shape[0], device=x.device)
            rows = (frames[:, None] + frames.new_tensor(self.offsets)).clamp(min=0).minimum(frames[-1])
        else:
            rows = layout.rows_at(self.offsets)
        return x.index_select(0, rows.flatten()).reshape(-1, len(self.offsets) * x.shape[1])


class Subsampling:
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

    def subsample(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._kept)

    def interpolate(self, x: Tensor) -> Tensor:
        """(kept frames, dim) to (frames, dim), along straight lines. An utterance's last kept frame is held."""
        return torch.lerp(x.index_select(0, self._before), x.index_select(0, self._after), self._share)
