"""The one network class: every system is a setting of it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aaitk.config.system import System
from aaitk.nn.cores import CORES, Chain
from aaitk.nn.dense import Dense, DenseStack
from aaitk.nn.layout import Layout, Splice
from aaitk.nn.mdn import MixtureOutput
from aaitk.nn.postfilter import PostFilter


class Bottleneck(nn.Module):
    """A narrow linear layer that keeps the training set's mean and scale of its output."""

    def __init__(self, in_dim: int, width: int) -> None:
        super().__init__()
        self.linear = Dense(in_dim, width)
        self.mean = nn.Buffer(torch.zeros(width))
        self.scale = nn.Buffer(torch.ones(width))

    def normalised(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale


class Network(nn.Module):
    """Packed (frames, in_dim) features to named outputs, each with one row a frame.

    `trajectories` (z-scores), or a mixture (see `MixtureOutput`); `classes` (logits), where phones or units are
    learnt; `bottleneck`, where there is one.
    """

    def __init__(self, system: System, in_dim: int, channels: int, phones: int = 0, units: int = 0) -> None:
        super().__init__()
        settings, loss = system.network, system.loss
        self.dense_dropout = settings.dense_dropout
        self.splice = Splice(settings.splice)
        self.input = Dense(in_dim * len(settings.splice), settings.width)
        self.phone_input = nn.Embedding(phones, settings.width) if settings.phone_input else None
        if self.phone_input is not None:  # an embedding is a one-hot input's weights, so it starts as they would
            nn.init.uniform_(self.phone_input.weight, -(self.input.in_features**-0.5), self.input.in_features**-0.5)

        self.classifier: Network | None = None
        if system.classifier and (classifier := system.classifier_system()):
            self.classifier = Network(classifier, in_dim, channels, phones, units).requires_grad_(False)
            self.tandem_input = nn.Linear(
                classifier.network.bottleneck * len(settings.splice), settings.width, bias=False
            )
            self.alpha = system.classifier.alpha

        self.lower, width = Chain(), settings.width
        if settings.dense_layers > 1:
            self.lower.append(DenseStack(width, [width] * (settings.dense_layers - 1), settings.dense_dropout))
        if lower_layers := settings.layers - bool(settings.bottleneck):
            core, width = CORES[settings.type](settings, width, lower_layers)
            self.lower.append(core)
        self.bottleneck = Bottleneck(width, settings.bottleneck) if settings.bottleneck else None
        if settings.bottleneck:
            self.upper, width = CORES[settings.type](settings, settings.bottleneck, 1)

        self.read_out = Dense(width, channels) if loss.type in ("joint", "mse") else None
        self.post_filter = PostFilter(system.targets.cutoff_hz) if settings.post_filter else None
        self.mixture = MixtureOutput(width, channels, loss.components) if loss.type == "mdn" else None
        classes = units if loss.type == "ctc" else phones
        self.classes = Dense(width, classes) if loss.classifies or loss.phone_weight else None

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        if self.classifier is not None:
            self.classifier.eval()
        return self

    def forward(
        self, features: Tensor, layout: Layout | None = None, phones: Tensor | None = None
    ) -> dict[str, Tensor]:
        outputs = {}
        hidden = self.encode(features, layout, phones)
        if self.bottleneck is not None:
            outputs["bottleneck"] = self.bottleneck.normalised(hidden)
            hidden = self.upper(hidden, layout)
        if self.read_out is not None:
            trajectories = self.read_out(hidden).float()
            outputs["trajectories"] = self.post_filter(trajectories, layout) if self.post_filter else trajectories
        if self.mixture is not None:
            outputs.update(self.mixture(hidden))
        if self.classes is not None:
            outputs["classes"] = self.classes(hidden).float()
        return outputs

    def encode(self, features: Tensor, layout: Layout | None = None, phones: Tensor | None = None) -> Tensor:
        """The layers up to and including the bottleneck; all the hidden ones where there is none."""
        hidden = self.input(self.splice(features, layout))
        if self.phone_input is not None:
            hidden = hidden + self.phone_input(phones)
        if self.classifier is not None and self.classifier.bottleneck is not None:
            tandem = self.classifier.bottleneck.normalised(self.classifier.encode(features, layout))
            hidden = hidden + self.alpha * self.tandem_input(self.splice(tandem, layout))
        hidden = self.lower(functional.dropout(hidden.relu(), self.dense_dropout, self.training), layout)
        return hidden if self.bottleneck is None else self.bottleneck.linear(hidden)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
