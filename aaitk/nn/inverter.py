"""A model's one tensor-to-tensor part: any pretrained encoder, then one network or an ensemble of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aaitk.config.design import Design
from aaitk.nn.layout import Layout, Subsampling
from aaitk.nn.linear import Dense
from aaitk.nn.network import Network, Sizes, Streams
from aaitk.nn.outputs import PostFilter

SMOOTHED = ("trajectories", "log_deviations")


class Guide(nn.Module):
    """Moves the trajectories towards a linear map of the features: by `shares[0]` for an unknown talker, else `[1]`."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.map, self.shares = Dense(sizes.inputs, sizes.channels), nn.Buffer(torch.zeros(2, sizes.channels))

    def forward(self, trajectories: Tensor, streams: Streams, layout: Layout | None) -> Tensor:
        shares = self.shares.index_select(0, streams["speakers"].clamp(max=1))
        if layout is not None:
            shares = shares.index_select(0, layout.utterance_of_frame)
        return trajectories + shares * (self.map(streams["features"]).float() - trajectories)


class Inverter(nn.Module):
    """Takes what `Network` does, and gives its members' mean outputs for every frame, smoothed.

    `deviations` replace their logarithms. Without an `encoder` architecture, the features are taken as encoded.
    """

    def __init__(self, system: Design, sizes: Sizes, encoder: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.encoder = None
        if system.encoder and encoder:
            from aaitk.nn.encoders.encoder import Encoder  # most models have none

            self.encoder = Encoder(system.encoder, encoder)
        self.members = nn.ModuleList(Network(member, sizes) for member in system.members())
        self.guide = Guide(sizes) if system.guide else None
        self.stride = system.network.stride
        self.post_filter = PostFilter(system.smoothing_hz) if system.smoothing_hz else None

    def forward(self, streams: Streams, layout: Layout | None = None) -> dict[str, Tensor]:
        if self.stride == 1:
            outputs = self._mean_of_members(self._encoded(streams, layout), layout)
        else:
            subsampling = Subsampling(self.stride, streams["features"], layout)
            kept = {name: subsampling.subsample(streams[name]) for name in ("features", "phones") if name in streams}
            if self.encoder is not None:
                kept["features"] = self.encoder(streams["features"], layout, self.stride)
            subsampled = self._mean_of_members({**streams, **kept}, subsampling.layout)
            outputs = {name: subsampling.interpolate(values) for name, values in subsampled.items()}
        if self.post_filter is not None:
            outputs |= {name: self.post_filter(outputs[name], layout) for name in SMOOTHED if name in outputs}
        if "log_deviations" in outputs:
            outputs["deviations"] = outputs.pop("log_deviations").exp()
        return outputs

    def _mean_of_members(self, streams: Streams, layout: Layout | None) -> dict[str, Tensor]:
        first, *others = (member(streams, layout) for member in self.members)
        outputs = {name: sum((each[name] for each in others), first[name]) / len(self.members) for name in first}
        if self.guide is not None:
            outputs["trajectories"] = self.guide(outputs["trajectories"], streams, layout)
        return outputs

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
