"""A whole model as a torch module, from waveforms to millimetres, with gradients."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from aaitk.audio.reading import to_model_rate
from aaitk.audio.speech import HELD_SAMPLES, Audio
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError, about
from aaitk.features import gradients
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.features.level import require_a_frame, rows_of
from aaitk.inference.card import ModelCard
from aaitk.inference.runners import can_batch
from aaitk.inference.windows import Windows, windows_of
from aaitk.nn.inverter import Inverter
from aaitk.nn.layout import Layout
from aaitk.nn.network import Streams

Lengths = Tensor | Sequence[int] | None
Batch = tuple[Streams, Layout | None]


class InversionModule(nn.Module):
    """The torch.nn.Module that `Model.to_module` gives.

    Its weights are frozen; `requires_grad_()` frees them. It never uses dropout, even inside a model that is training.
    It can be pickled, saved and compiled. `to("cuda")`, autocast and `torch.compile` act on its network. The level and
    the MFCCs are always computed on the CPU, in float32.

    Attributes:
        channels, units: a name and a unit for each place on the last axis of its output.
    """

    def __init__(
        self, card: ModelCard, front_end: FrontEnd, network: Inverter, talker: Talker | None, number: int, mouth: Mouth
    ) -> None:
        super().__init__()
        self.channels, self.units = card.channels, card.units
        self._system, self._front_end, self._talker, self._number = card.system, front_end, talker, number
        self.network = network.requires_grad_(False)
        self.mean = nn.Buffer(torch.tensor(mouth.mean, dtype=torch.float32))
        # A channel that was never measured is NaN by its mean. A NaN scale would spoil every channel's gradient.
        self.scale = nn.Buffer(torch.tensor(np.nan_to_num(mouth.scale), dtype=torch.float32))
        self.eval()

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.training = mode
        for layer in self.modules():
            if isinstance(layer, nn.RNNBase) and not layer.dropout:
                layer.train()  # or cuDNN refuses the backward pass
        return self

    def forward(self, waveforms: Tensor, lengths: Lengths = None) -> tuple[Tensor, Tensor]:
        """Call it as `module(waveforms, lengths)`. Each row is within 0.01 mm of what `invert` gives without `int8`.

        The rest of the batch changes nothing. Gradients reach the waveform, but do not pass through the choice of
        speech frames, of the VTLN warp, or of windows.

        Args:
            waveforms: (batch, samples) floats at 16 kHz, with full scale 1. Each lasts from 25 ms to 20 minutes.
            lengths: (batch,) how many of each row's samples are audio. By default all are.

        Returns:
            Two tensors: (batch, frames, channels) millimetres, 0 past each row's end, and (batch,) numbers of frames.
        """
        # A batch's layout is made in numpy, and would be compiled anew for every set of lengths.
        return self._inverted(waveforms, lengths, can_batch(self._system) and not torch.compiler.is_compiling())

    @torch.compiler.disable(recursive=False)
    def _inverted(self, waveforms: Tensor, lengths: Lengths, together: bool) -> tuple[Tensor, Tensor]:
        spans, batches = self._batches(waveforms, lengths, together)
        outputs = map(self.network, *zip(*batches, strict=True))
        return self._joined(spans, list(outputs))

    @torch.compiler.disable
    def _batches(self, waveforms: Tensor, lengths: Lengths, together: bool) -> tuple[list[list[slice]], list[Batch]]:
        """Each row's windows, and the network's arguments for all of those."""
        with torch.autocast("cpu", enabled=False):
            heard = [self._heard(number, row) for number, row in enumerate(_unpadded(waveforms, lengths))]
        windows = [inputs[span] for inputs, spans in heard for span in spans]
        batches = [windows] if together else [[each] for each in windows]
        return [spans for _, spans in heard], list(map(self._packed, batches))

    def _heard(self, number: int, waveform: Tensor) -> tuple[Tensor, list[slice]]:
        """The network's (frames, dim) input, and its windows."""
        with about(f"waveforms[{number}]"):
            if len(waveform) > HELD_SAMPLES:
                raise AaitkError(f"a module takes at most {HELD_SAMPLES / SAMPLE_RATE / 60:g} minutes; cut it in parts")
            require_a_frame(len(waveform))
            samples = to_model_rate(waveform.detach().numpy(), SAMPLE_RATE)  # which scales whole numbers down
        waveform = waveform * (float(np.abs(samples).max()) / (waveform.detach().abs().max().item() or 1) or 1)
        spans = windows_of(self._system, Audio.from_samples(samples))
        if self._system.encoder:
            return rows_of(gradients.levelled_with_speech(waveform)[0]), spans
        return gradients.features(self._front_end, waveform, self._talker), spans

    def _packed(self, windows: list[Tensor]) -> Batch:
        speakers = torch.full([len(windows)], self._number, device=self.mean.device)
        layout = Layout([len(each) for each in windows], self.mean.device) if len(windows) > 1 else None
        return {"features": torch.cat(windows).to(self.mean), "speakers": speakers}, layout

    @torch.compiler.disable
    def _joined(self, rows: list[list[slice]], outputs: list[Streams]) -> tuple[Tensor, Tensor]:
        z_scores = torch.cat([each["trajectories"] for each in outputs])
        windows = iter(z_scores.split([span.stop - span.start for spans in rows for span in spans]))
        joined = (Windows.of(self._system).join(spans, [{"z": next(windows)} for _ in spans], torch) for spans in rows)
        results = [each["z"] * self.scale + self.mean for each in joined]
        frames = torch.tensor([len(each) for each in results], device=self.mean.device)
        return nn.utils.rnn.pad_sequence(results, batch_first=True), frames


def _unpadded(waveforms: Tensor, lengths: Lengths) -> list[Tensor]:
    if not (torch.is_tensor(waveforms) and waveforms.dim() == 2 and len(waveforms) and waveforms.is_floating_point()):
        raise AaitkError("`waveforms` is a tensor of (batch, samples) floats; for one recording, give waveform[None]")
    rows, width = waveforms.shape
    counts = torch.as_tensor([width] * rows if lengths is None else lengths)
    if counts.shape != (rows,) or counts.is_floating_point() or not 0 <= counts.min() <= counts.max() <= width:
        raise AaitkError(f"`lengths` must be {rows} whole numbers of samples, each at most {width}")
    return [row[:count] for row, count in zip(waveforms.cpu().float(), counts.tolist(), strict=True)]
