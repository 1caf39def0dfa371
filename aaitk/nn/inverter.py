"""A model's one tensor-to-tensor part: any pretrained encoder, then one network or an ensemble of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aaitk.config.system import System
from aaitk.nn.layout import Layout
from aaitk.nn.network import Network, Sizes, Streams


class Inverter(nn.Module):
    """Takes and gives what `Network` does. Without an `encoder` architecture, the features are taken as encoded."""

    def __init__(self, system: System, sizes: Sizes, encoder: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.encoder = None
        if system.encoder and encoder:
            from aaitk.nn.encoders.encoder import Encoder  # transformers is an extra

            self.encoder = Encoder(system.encoder, encoder)
        self.members = nn.ModuleList(Network(system, sizes) for _ in range(system.ensemble))

    def forward(self, streams: Streams, layout: Layout | None = None) -> dict[str, Tensor]:
        streams = self._encoded(streams, layout)
        first, *others = (member(streams, layout) for member in self.members)
        return {name: sum((each[name] for each in others), first[name]) / len(self.members) for name in first}

    @property
    def first(self) -> Network:
        return next(member for member in self.members if isinstance(member, Network))

    @torch.no_grad()
    def standardise_input(self, batches: Iterable[tuple[Streams, Layout]]) -> None:
        if self.first.standardised_input is not None:
            self.first.standardised_input.fit(self._encoded(*batch)["features"] for batch in batches)

    @torch.no_grad()
    def standardise_bottleneck(self, batches: Iterable[tuple[Streams, Layout]]) -> None:
        if self.first.bottleneck is not None:
            self.eval()
            features = (self.first.encode(self._encoded(streams, layout), layout) for streams, layout in batches)
            self.first.standardised_bottleneck.fit(features)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def _encoded(self, streams: Streams, layout: Layout | None) -> Streams:
        return streams if self.encoder is None else {**streams, "features": self.encoder(streams["features"], layout)}
