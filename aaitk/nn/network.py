"""The one network class: every system is a setting of it."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from aaitk.config.design import Design
from aaitk.config.plug_ins import CORE, find
from aaitk.nn.conditioning import SlowOffsets, SpeakerLayers, Standardise, WindowMean, drop_channels
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.layout import Chain, Layout, Splice
from aaitk.nn.linear import Dense
from aaitk.nn.outputs import DeviationOutput, MixtureOutput

# `features` (frames, inputs); for the networks that take them, `phones` (frames,) and `speakers` (utterances,)
Streams = Mapping[str, Tensor]

DROPPED_FRAMES = 10


class Sizes(NamedTuple):
    """What the data, and not the config, decides."""

    inputs: int
    channels: int
    speakers: int = 0
    phones: int = 0
    units: int = 0


class Network(nn.Module):
    """Packed streams to named outputs, each with one row a frame.

    They are `trajectories` (z-scores) and perhaps their `log_deviations`, or else a mixture (see `MixtureOutput`);
    `classes` (logits), where phones or units are learnt; and `bottleneck`, where there is one.
    """

    def __init__(self, system: Design, sizes: Sizes) -> None:
        super().__init__()
        self.settings = system.network
        self._add_inputs(system, sizes)
        self._add_outputs(system, sizes, self._add_hidden_layers())

    def _add_inputs(self, system: Design, sizes: Sizes) -> None:
        settings, offsets = self.settings, len(self.settings.splice)
        self.standardised_input = Standardise(sizes.inputs) if system.encoder else None  # MFCCs come standardised
        self.splice = Splice(settings.splice)
        self.input = Dense(sizes.inputs * offsets, settings.width)
        self.window_mean = WindowMean(settings.width) if settings.window_mean else None
        self.phone_input = nn.Embedding(sizes.phones, settings.width) if settings.phone_input else None
        if self.phone_input is not None:  # an embedding is the weights of a one-hot input, so it starts as they would
            nn.init.uniform_(self.phone_input.weight, -(self.input.in_features**-0.5), self.input.in_features**-0.5)
        self.classifier: Network | None = None
        if system.classifier:
            self.classifier = Network(system.classifier_alone(), sizes).requires_grad_(False)
            self.tandem_input = nn.Linear(system.classifier.network.bottleneck * offsets, settings.width, bias=False)
            self.alpha = system.classifier.gain

    def _add_hidden_layers(self) -> int:
        """Returns the width of the last."""
        settings, width = self.settings, self.settings.width
        build_core = find(CORE, settings.type).function("build", settings.options)
        self.lower = Chain()
        if settings.dense_layers > 1:
            self.lower.append(DenseStack(width, [width] * (settings.dense_layers - 1), settings.dense_dropout))
        if lower_layers := settings.layers - bool(settings.bottleneck):
            core, width = build_core(settings, width, lower_layers)
            self.lower.append(core)
        self.bottleneck = Dense(width, settings.bottleneck) if settings.bottleneck else None
        if settings.bottleneck:
            self.standardised_bottleneck = Standardise(settings.bottleneck)
            self.upper, width = build_core(settings, settings.bottleneck, 1)
        return width

    def _add_outputs(self, system: Design, sizes: Sizes, width: int) -> None:
        settings, output = self.settings, system.output
        self.read_out = Dense(width, sizes.channels) if output.kind == "trajectories" else None
        self.mixture = MixtureOutput(width, sizes.channels, output.components) if output.kind == "mixture" else None
        classes = sizes.units if output.kind == "units" else sizes.phones
        self.classes = Dense(width, classes) if output.kind in ("phones", "units") or output.also_phones else None
        self.log_deviations = DeviationOutput(width, sizes.channels) if output.error_bars else None
        self.speakers = None
        if settings.speaker_input:
            self.speakers = SpeakerLayers(sizes.speakers, settings.width, width, sizes.channels if self.read_out else 0)
        self.offsets = None
        if settings.offset_reach and self.read_out:
            speakers = sizes.speakers * settings.speaker_input
            self.offsets = SlowOffsets(sizes.inputs, speakers, sizes.channels, settings.offset_reach // settings.stride)

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        if self.classifier is not None:
            self.classifier.eval()
        return self

    def forward(self, streams: Streams, layout: Layout | None = None) -> dict[str, Tensor]:
        outputs, (features, speaker) = {}, self._prepared(streams, layout)
        hidden = self._lower_layers(streams, layout, features, speaker)
        if self.bottleneck is not None:
            outputs["bottleneck"] = self.standardised_bottleneck(hidden)
            hidden = self.upper(hidden, layout)
        if self.read_out is not None:
            trajectories = self.read_out(hidden)
            if self.speakers is not None and speaker is not None:
                trajectories = trajectories + self.speakers.correction(hidden, speaker)
            if self.offsets is not None:
                trajectories = trajectories + self.offsets(features, layout, speaker)
            outputs["trajectories"] = trajectories.float()
        if self.log_deviations is not None:
            outputs["log_deviations"] = self.log_deviations(hidden)
        if self.mixture is not None:
            outputs.update(self.mixture(hidden))
        if self.classes is not None:
            outputs["classes"] = self.classes(hidden).float()
        return outputs

    def encode(self, streams: Streams, layout: Layout | None = None) -> Tensor:
        """The layers up to and including the bottleneck; all the hidden ones where there is none."""
        return self._lower_layers(streams, layout, *self._prepared(streams, layout))

    def _prepared(self, streams: Streams, layout: Layout | None) -> tuple[Tensor, Tensor | None]:
        """The features and the one-hot speaker, after their dropout."""
        features = streams["features"]
        if self.standardised_input is not None:
            features = self.standardised_input(features)
        if self.training and self.settings.input_dropout:
            features = drop_channels(features, self.settings.input_dropout, DROPPED_FRAMES // self.settings.stride)
        return features, None if self.speakers is None else self.speakers.one_hot(streams["speakers"], layout)

    def _lower_layers(
        self, streams: Streams, layout: Layout | None, features: Tensor, speaker: Tensor | None
    ) -> Tensor:
        hidden = self.input(self.splice(features, layout))
        if self.window_mean is not None:
            hidden = self.window_mean(hidden, layout)
        if self.phone_input is not None:
            hidden = hidden + self.phone_input(streams["phones"])
        if self.speakers is not None and speaker is not None:
            hidden = hidden + speaker @ self.speakers.shifts
        if self.classifier is not None:
            tandem = self.classifier.standardised_bottleneck(self.classifier.encode(streams, layout))
            hidden = hidden + self.alpha * self.tandem_input(self.splice(tandem, layout))
        if self.settings.dense_layers:
            hidden = functional.dropout(hidden.relu(), self.settings.dense_dropout, self.training)
        hidden = self.lower(hidden, layout)
        return hidden if self.bottleneck is None else self.bottleneck(hidden)
