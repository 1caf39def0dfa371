"""The fixed low-pass filter at the end of a network."""

import torch
from torch import Tensor, nn

from aaitk.dsp.lowpass import TAPS, lowpass_kernel
from aaitk.nn.layout import Layout

HELD = TAPS // 2


class PostFilter(nn.Module):
    """`dsp.lowpass` on each utterance of (frames, channels), in float32. It has nothing to learn or to save."""

    kernel: Tensor

    def __init__(self, cutoff_hz: float) -> None:
        super().__init__()
        self.register_buffer("kernel", torch.tensor(lowpass_kernel(cutoff_hz), dtype=torch.float32), persistent=False)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        x = x.to(self.kernel.dtype)
        if layout is None:
            return self._filter(torch.cat([x[:1].expand(HELD, -1), x, x[-1:].expand(HELD, -1)]))
        filtered = self._filter(x.index_select(0, layout.rows_with_edges(HELD)))
        return filtered.index_select(0, layout.spaced_rows(2 * HELD))

    def _filter(self, held: Tensor) -> Tensor:
        """(rows, channels) to (rows - 50, channels)."""
        channels = int(held.shape[1])
        with torch.autocast(held.device.type, enabled=False):
            return nn.functional.conv1d(held.T[None], self.kernel.repeat(channels, 1, 1), groups=channels)[0].T
