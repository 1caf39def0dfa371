"""A pretrained speech encoder, run only as deep as needed, with one output for each of the toolkit's frames."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from aaitk.config.design import EncoderDesign
from aaitk.config.system import EncoderSettings
from aaitk.dsp.clock import FRAME_SHIFT
from aaitk.errors import AaitkError
from aaitk.nn.encoders.checkpoint import Architecture, MelStemShape, read_published
from aaitk.nn.encoders.stems import MelStem, WaveStem
from aaitk.nn.encoders.transformer import DistanceBias, Layer
from aaitk.nn.layout import Layout
from aaitk.nn.linear import pad_rows


class Encoder(nn.Module):
    """Whisper, wav2vec2, HuBERT or WavLM, without dropout or masking. Its weights are unset until they are loaded."""

    def __init__(self, settings: EncoderSettings | EncoderDesign, architecture: Mapping[str, Any]) -> None:
        super().__init__()
        try:
            shape = Architecture.model_validate(architecture)
        except ValidationError as error:
            raise AaitkError(f"{settings.name}: the encoder's description is damaged; get the model again") from error
        if settings.depth > shape.layers:
            raise AaitkError(f"{settings.name}: there is no layer {settings.depth}; choose from 1 to {shape.layers}")
        self.chosen, self.architecture = settings.layers, shape.model_dump(mode="json")
        self.dim = shape.width * len(self.chosen)
        self.stem = MelStem(shape.stem, shape) if isinstance(shape.stem, MelStemShape) else WaveStem(shape.stem, shape)
        self.distance_bias = DistanceBias(shape.buckets, shape.heads) if shape.buckets else None
        fixed = settings.depth - settings.tuned_layers
        self.layers = nn.ModuleList(Layer(shape, settings.lora_rank * (n < fixed)) for n in range(settings.depth))
        is_whole = settings.depth == shape.layers
        self.final_norm = (
            nn.LayerNorm(shape.width, shape.norm_epsilon) if is_whole and shape.pre_norm else nn.Identity()
        )
        for name, parameter in self.named_parameters():
            parameter.requires_grad_("lora_" in name)
        self.layers[fixed:].requires_grad_()

    @classmethod
    def pretrained(cls, settings: EncoderSettings | EncoderDesign) -> Self:
        """With the published weights, from a folder or from what `source.fetch` downloaded."""
        architecture, weights = read_published(settings.name, settings.depth, settings.revision)
        encoder = cls(settings, architecture.model_dump())
        state = {name: torch.from_numpy(weights[name]) for name in encoder.state_dict() if "lora_" not in name}
        try:
            encoder.load_state_dict(state, strict=False)
        except RuntimeError as error:
            raise AaitkError(f"{settings.name}: its weights do not fit its config.json; download it again") from error
        return encoder

    def forward(self, rows: Tensor, layout: Layout | None = None, stride: int = 1) -> Tensor:
        """(frames, 160) samples, the 10 ms around each frame's centre, to (frames, dim).

        Each of the layout's lengths, or without one all the rows, is one window.
        With a `stride`, only every `stride`-th frame of each window is given, from its first.
        """
        if layout is None:
            return self._on_the_clock(self._transform([self.stem(rows.flatten())])[0], rows.shape[0], stride)
        clips = [clip for clip in rows.split(list(layout.lengths)) if len(clip)]
        pairs = zip(self._transform([self.stem(clip.flatten()) for clip in clips]), clips, strict=True)
        return torch.cat([self._on_the_clock(state, len(clip), stride) for state, clip in pairs])

    @torch.no_grad()
    def encode(self, rows: np.ndarray) -> np.ndarray:
        """One window's features, for a network to train on."""
        return self(torch.tensor(rows, device=next(self.parameters()).device)).cpu().numpy()

    def _transform(self, clips: Sequence[Tensor]) -> Sequence[Tensor]:
        """Each clip's (encoder frames, width) to the chosen layers' (encoder frames, dim)."""
        packed = torch.cat(list(clips))
        x = pad_rows(packed)
        lengths = [clip.shape[0] for clip in clips]
        if x is not packed:
            lengths.append(len(x) - len(packed))  # the added rows attend to each other only
        bias = self.distance_bias(max(lengths)) if self.distance_bias else None
        states = []
        for layer in self.layers:
            x = layer(x, lengths if len(lengths) > 1 else None, bias)
            states.append(x)
        states[-1] = self.final_norm(x)
        joined = torch.cat([states[number - 1] for number in self.chosen], dim=1)
        return joined.split(lengths)[: len(clips)] if len(lengths) > 1 else [joined]

    def _on_the_clock(self, states: Tensor, frames: int, stride: int) -> Tensor:
        """Interpolates to the centre of each input row. The last state is held."""
        rows = torch.arange(frames, device=states.device)[::stride]
        samples = FRAME_SHIFT * rows + (FRAME_SHIFT // 2 - self.stem.first_centre)
        before = samples // self.stem.stride
        share = (samples - before * self.stem.stride).to(states.dtype) / self.stem.stride
        left, right = (states.index_select(0, at.clamp(max=states.shape[0] - 1)) for at in (before, before + 1))
        return torch.addcmul(left, right - left, share[:, None])  # an exported `lerp` takes twice as long
