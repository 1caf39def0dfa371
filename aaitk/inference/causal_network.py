"""A causal TCN that keeps its own past, so that each frame is computed once.

This is `nn.network.Network` again in numpy, for the settings that can stream: with two frames at a time, torch's
overhead would cost more than the arithmetic, and its import seconds. It reads weights by their names in the model file.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from aaitk.config.design import Design, NetworkDesign
from aaitk.config.system import LOG_DEVIATION_LIMIT
from aaitk.io.bundle import unnest

Weights = Mapping[str, np.ndarray]
FEW_FRAMES = 3  # up to so many, a product for each frame is quicker than one for all


def why_not_causal(system: Design) -> str | None:
    """What keeps a system from streaming, and from running here."""
    obstacles = {
        "its network looks ahead": not system.network.causal or system.smoothing_hz,
        "its front end looks ahead": not system.features.causal or system.encoder,
        "it must be told what was said": system.needs_transcripts,
        "it has a classifier or a bottleneck": system.classifier or system.network.bottleneck,
        "it has a second_network": len(set(system.networks)) > 1,
        "its loss is mdn": system.output.kind != "trajectories",
    }
    return next((obstacle for obstacle, is_there in obstacles.items() if is_there), None)


class RunningSplice:
    """Joins the frames at the given offsets. The first and last frames of the recording are held."""

    def __init__(self, offsets: Sequence[int], dim: int) -> None:
        self._behind, self.ahead = max(0, -min(offsets)), max(0, *offsets)
        self._rows = np.array(offsets) + self._behind
        self._held, self._started = np.empty((0, dim), np.float32), False

    def push(self, features: np.ndarray) -> np.ndarray:
        """(frames, offsets x dim) for the frames that (frames, dim) features complete."""
        if len(features) and not self._started:
            self._held, self._started = features[:1].repeat(self._behind, axis=0), True
        held = np.concatenate([self._held, features])
        ready = max(0, len(held) - self._behind - self.ahead)
        self._held = held[ready:]
        return held[np.arange(ready)[:, None] + self._rows].reshape(ready, len(self._rows) * held.shape[1])

    def finish(self) -> np.ndarray:
        return self.push(self._held[-1:].repeat(self.ahead, axis=0))


class Linear:
    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        self.weight, self.bias = np.ascontiguousarray(weight.T), bias

    @classmethod
    def named(cls, name: str, weights: Weights) -> "Linear":
        return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        y = (x[:, None] @ self.weight)[:, 0] if len(x) <= FEW_FRAMES else x @ self.weight
        y += self.bias
        return y


class Convolution:
    """Three taps that end at the frame, with zeros before the recording's start."""

    def __init__(self, weights: Weights, dilation: int) -> None:
        length, direction = (weights[f"parametrizations.weight.original{part}"] for part in (0, 1))
        kernel = direction * (length / np.sqrt(np.sum(direction**2, axis=(1, 2), keepdims=True)))  # (out, in, taps)
        self._linear = Linear(kernel.transpose(0, 2, 1).reshape(len(kernel), -1), weights["bias"])
        self._dilation, self._past = dilation, np.zeros((2 * dilation, kernel.shape[1]), np.float32)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        frames, rows = len(x), np.concatenate([self._past, x])
        self._past = rows[frames:]
        return self._linear(np.concatenate([rows[:frames], rows[self._dilation : -self._dilation], x], axis=1))


class CausalNetwork:
    """One member of a model, for one recording. `speaker` counts from 0; None is an unknown talker."""

    def __init__(self, settings: NetworkDesign, weights: Weights, speaker: int | None, error_bars: bool) -> None:
        self._input, self._read_out = Linear.named("input", weights), Linear.named("read_out", weights)
        if settings.speaker_input and speaker is not None:
            correction = weights["speakers.read_outs"][speaker]
            self._input.bias = self._input.bias + weights["speakers.shifts"][speaker]
            self._read_out.weight = self._read_out.weight + correction[:, :-1].T
            self._read_out.bias = self._read_out.bias + correction[:, -1]
        self._rectifies_input = settings.dense_layers > 0
        self._dense = [Linear.named(f"lower.0.layers.{layer}", weights) for layer in range(settings.dense_layers - 1)]
        blocks = f"lower.{1 if self._dense else 0}.0.blocks"
        self._blocks = [
            [
                Convolution(unnest(f"{blocks}.{block}.convs.{conv}", weights), 2**block)
                for conv in range(settings.convs_per_block)
            ]
            for block in range(settings.layers)
        ]
        names = ("hidden.layers.0", "linear") if error_bars else ()
        self._log_deviations = [Linear.named(f"log_deviations.{name}", weights) for name in names]

    def push(self, spliced: np.ndarray) -> np.ndarray:
        """(frames, channels) z-scores; with error bars, (frames, 2 x channels), their log deviations following."""
        hidden = self._input(spliced)
        if self._rectifies_input:
            _relu(hidden)
        for layer in self._dense:
            hidden = _relu(layer(hidden))
        for block in self._blocks:
            branch = hidden
            for convolution in block:
                branch = _relu(convolution(branch))
            hidden = _relu(hidden + branch)
        if not self._log_deviations:
            return self._read_out(hidden)
        first, second = self._log_deviations
        log_deviations = LOG_DEVIATION_LIMIT * np.tanh(second(_relu(first(hidden))) / LOG_DEVIATION_LIMIT)
        return np.concatenate([self._read_out(hidden), log_deviations], axis=1)


class CausalEnsemble:
    """The mean of a model's members, for one recording."""

    def __init__(self, system: Design, weights: Weights, speaker: int | None, error_bars: bool) -> None:
        self._members = [
            CausalNetwork(network, unnest(f"members.{member}", weights), speaker, error_bars)
            for member, network in enumerate(system.networks)
        ]

    def push(self, spliced: np.ndarray) -> np.ndarray:
        first, *others = (member.push(spliced) for member in self._members)
        return sum(others, first) / len(self._members)


def _relu(x: np.ndarray) -> np.ndarray:
    """In place."""
    return np.maximum(x, 0, out=x)
