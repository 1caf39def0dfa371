"""The one network class, of which every system is a setting, and the layers that tell it more than the frame."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from aaitk.config.design import Design
from aaitk.config.plug_ins import CORE, find
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.layout import Chain, Layout, Splice
from aaitk.nn.linear import Dense, linear
from aaitk.nn.outputs import DeviationOutput, MixtureOutput

# `features` (frames, inputs); for the networks that take them, `phones` (frames,) and `speakers` (utterances,)
Streams = Mapping[str, Tensor]

DROPPED_FRAMES = 10
UNKNOWN_SHARE = 0.25  # of training utterances, whose speaker is hidden so that the network can serve unknown talkers
OFFSET_GAIN = 3.0  # over the root of the input's width; it sets how fast the slow offsets learn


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


def _own_part(by_speaker: Tensor, one_hot: Tensor) -> Tensor:
    """(frames, speakers x channels) to the (frames, channels) of whoever speaks."""
    return (by_speaker.unflatten(1, (one_hot.shape[1], -1)) * one_hot[:, :, None]).sum(dim=1)


def _own_map(by_speaker: Dense, x: Tensor, layout: Layout | None, one_hot: Tensor) -> Tensor:
    """`_own_part(by_speaker(x), one_hot)`, for no more speakers than the batch has utterances."""
    if layout is None or one_hot.shape[1] <= len(layout.lengths):
        return _own_part(by_speaker(x), one_hot)
    own = one_hot.index_select(0, layout.rows_every(max(layout.lengths)))  # (utterances, speakers)
    weight, bias = (own @ each.reshape(own.shape[1], -1) for each in (by_speaker.weight, by_speaker.bias))
    by_utterance = linear(x, weight.reshape(-1, x.shape[1]), bias.flatten())
    return _own_part(by_utterance, nn.functional.one_hot(layout.utterance_of_frame, len(own)).to(one_hot))


class Standardise(nn.Module):
    """Takes out the training set's mean and scale."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(torch.zeros(dim)), nn.Buffer(torch.ones(dim))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.scale, x, 1 / self.scale)

    def fit(self, batches: Iterable[Tensor]) -> None:
        sums = (torch.stack([torch.ones_like(x).sum(0), x.sum(0), (x**2).sum(0)]) for x in map(Tensor.double, batches))
        count, total, squares = torch.stack(list(sums)).sum(0)
        self.mean.copy_(total / count)
        self.scale.copy_((squares / count - (total / count) ** 2).clamp(min=1e-12).sqrt())


def drop_channels(x: Tensor, rate: float, rows: int) -> Tensor:
    """Channels drop out for so many rows at a time; a smoothing network would hardly miss single frames."""
    kept = nn.functional.dropout(x.new_ones(len(x) // rows + 1, x.shape[1]), rate)
    return x * kept.repeat_interleave(rows, dim=0)[: len(x)]


class SpeakerLayers(nn.Module):
    """Each speaker's shift of the first layer, and correction of the read-out. Speaker 0, the unknown, has neither."""

    def __init__(self, speakers: int, in_width: int, out_width: int, channels: int) -> None:
        super().__init__()
        self.shifts = nn.Parameter(torch.zeros(speakers, in_width))
        # DistributedDataParallel would wait for the gradient of an empty parameter.
        self.read_outs = nn.Parameter(torch.zeros(speakers, channels, out_width + 1), requires_grad=channels > 0)

    def one_hot(self, speakers: Tensor, layout: Layout | None) -> Tensor:
        """(utterances,) numbers to (frames or 1, speakers) weights."""
        if self.training:
            speakers = speakers * (torch.rand(len(speakers), device=speakers.device) >= UNKNOWN_SHARE)
        one_hot = (speakers[:, None] == torch.arange(1, len(self.shifts) + 1, device=speakers.device)).to(self.shifts)
        return one_hot if layout is None else one_hot.index_select(0, layout.utterance_of_frame)

    def correction(self, hidden: Tensor, one_hot: Tensor) -> Tensor:
        rows = self.read_outs.flatten(0, 1)
        return _own_part(nn.functional.linear(hidden, rows[:, :-1], rows[:, -1]), one_hot)


class WindowMean(nn.Module):
    """Gives back what an encoder takes out of every frame because the whole window has it, such as a held vowel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.map = Dense(width, width)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, hidden: Tensor, layout: Layout | None) -> Tensor:
        active = hidden.relu().float()
        if layout is None:
            return hidden + self.map(active.mean(dim=0, keepdim=True))
        means = layout.sum_per_utterance(active) / layout.sum_per_utterance(torch.ones_like(active[:, :1]))
        return hidden + self.map(means).index_select(0, layout.utterance_of_frame)


class SlowOffsets(nn.Module):
    """A linear map of the input's mean over the surrounding seconds, with a part for each speaker.

    Posture and coil positions drift with the manner of speaking, which a few hundred milliseconds do not reveal.
    """

    def __init__(self, in_dim: int, speakers: int, channels: int, reach: int) -> None:
        super().__init__()
        self.reach, self.gain = reach, OFFSET_GAIN * in_dim**-0.5
        self.common = Dense(in_dim, channels)
        self.speakers = Dense(in_dim, speakers * channels) if speakers else None
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, layout: Layout | None, one_hot: Tensor | None) -> Tensor:
        offsets = self.common(features).float()
        if self.speakers is not None and one_hot is not None:
            offsets = offsets + _own_map(self.speakers, features, layout, one_hot)
        rows = torch.arange(offsets.shape[0], device=offsets.device)
        first, last = rows[:1], rows[-1:]
        if layout is not None:
            first, last = layout.rows_at([-self.reach, self.reach]).T
        low, high = (rows - self.reach).maximum(first), (rows + self.reach).minimum(last) + 1
        wide = (offsets.cpu() if offsets.is_mps else offsets).double()  # float32 would lose long sums; mps has no other
        sums = nn.functional.pad(wide.cumsum(dim=0), (0, 0, 1, 0))
        totals = sums[high.to(wide.device)] - sums[low.to(wide.device)]
        return self.gain * totals.float().to(offsets.device) / (high - low)[:, None]
