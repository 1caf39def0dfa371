"""A whole model as one ONNX graph, from samples to millimetres, for programs that do without aaitk.

A graph cannot make the numpy front end's choices, so they are made again here, as tensor arithmetic of a fixed number
of steps. All is in float32, since a browser's runtime may lack float64.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_times
from aaitk.dsp.dynamics import add_deltas
from aaitk.errors import AaitkError, option
from aaitk.features import cmvn, gradients, level, running
from aaitk.features.front_end import Talker
from aaitk.inference.graphs import graph_to_export
from aaitk.inference.windows import Windows
from aaitk.nn.export import traced

if TYPE_CHECKING:
    from aaitk.inference.model import TrainedModel

THRESHOLD_STEPS = 6  # by which the threshold of speech has all but settled


def standalone_graph(model: "TrainedModel", int8: bool, speaker: str | None, mouth: str | None) -> bytes:
    """It takes `samples` (samples,) at 16 kHz, and gives `millimetres` (frames, channels)."""
    system, mouth = model.card.system, model.mouth_for(speaker, mouth)
    if system.output.kind != "trajectories":
        raise AaitkError("a model whose loss is mdn has no standalone form; export it in the ordinary way")
    if system.features.vtln and not (speaker or system.encoder):
        raise AaitkError(
            "a standalone model cannot find a new talker's VTLN warp; "
            f"choose a training speaker with {option('speaker')}, or train with features.vtln=false"
        )
    whole, bodies, example = _Whole(model, speaker, mouth), [], torch.zeros(3 * system.windows.longest * FRAME_SHIFT)
    graph = traced(whole, [example], output_names=["millimetres"], dynamic_shapes=[{0: "samples"}])
    del graph.graph.value_info[:]
    if system.features.causal and not system.encoder:
        bodies.append(traced(whole.step, [*whole.step.start, torch.ones(1, FRAME_LENGTH), torch.ones(1)]))
    bodies.append(network := _on_a_window(graph_to_export(model, int8, {}), whole.speaker))
    for number, (node, body) in enumerate(zip((n for n in graph.graph.node if n.domain), bodies, strict=True)):
        node.domain = ""
        node.attribute.append(onnx.helper.make_attribute("body", onnx.compose.add_prefix(body, f"{number}.").graph))
    del graph.opset_import[:]
    graph.opset_import.extend(network.opset_import)
    for value, length in ((graph.graph.input[0], "samples"), (graph.graph.output[0], "frames")):
        value.type.tensor_type.shape.dim[0].dim_param = length
    facts = {"channels": ",".join(model.channels), "units": ",".join(model.units), "mouth": model.describe_mouth(mouth)}
    clock = {"sample_rate": SAMPLE_RATE, "frame_rate": FRAME_RATE, "first_frame_s": frame_times(1).item()}
    onnx.helper.set_model_props(graph, facts | {key: f"{value:g}" for key, value in clock.items()})
    return graph.SerializeToString()


def _on_a_window(content: bytes, speaker: int) -> onnx.ModelProto:
    """The network's graph, for the first `length` frames of a `window`. Its output is filled up by taking `rows`."""
    graph = (network := onnx.load_from_string(content)).graph
    frame = onnx.parser.parse_graph("""frame (float[?, ?] window, int64[1] length, int64[?] rows) => (float[?, ?] z)
        <int64[1] zero = {0}> { features = Slice(window, zero, length)  z = Gather(trajectories, rows) }""")
    if len(graph.input) > 1:
        frame.initializer.append(onnx.numpy_helper.from_array(np.array([speaker]), "speakers"))
    del graph.input[:], graph.output[:]
    graph.node.insert(0, frame.node.pop(0))
    graph.MergeFrom(frame)
    return network


def _scan(states: Sequence[Tensor], inputs: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """ONNX's loop over the inputs' first axis, whose output has this shape. Its body is put in after tracing."""
    shapes = [*(each.shape for each in states), shape]
    scan = partial(torch.onnx.ops.symbolic_multi_out, dtypes=[torch.float32] * len(shapes), shapes=shapes, version=1)
    return scan("aaitk::Scan", [*states, *inputs], {"num_scan_inputs": len(inputs)})[-1]


class _Whole(nn.Module):
    def __init__(self, model: "TrainedModel", speaker: str | None, mouth: str) -> None:
        super().__init__()
        self.system, self.settings = model.card.system, model.front_end.settings
        self.speaker = model.speaker_number(speaker)
        self.talker = model.voice(speaker) or model.front_end.enrol([])
        self.step, in_mm = _Step(self.talker), model.mouth(mouth)
        self.scale, self.centre = (torch.tensor(each, dtype=torch.float32) for each in (in_mm.scale, in_mm.mean))

    def forward(self, samples: Tensor) -> Tensor:
        (features, speech), windows = self._features(samples - samples.mean()), Windows.of(self.system)
        frames = features.shape[0]
        starts, lengths = _covering(windows, speech if self.system.encoder else torch.ones(frames))
        steps = torch.arange(torch.sym_min(frames, windows.longest))
        own = steps.minimum(lengths - 1)
        z = _scan([], [features[rows := starts + own], lengths, own], (*rows.shape, len(self.centre)))
        inside = (steps + 1).minimum(lengths - steps)
        # A margin counts only where no other window reaches.
        weights = (((inside - windows.margin) / (windows.fade + 1)).clamp(1e-6, 1.0) * (inside > 0))[..., None]
        weighted = (pad(z, (0, 1), value=1) * weights).flatten(0, 1)
        sums = z.new_zeros(frames, weighted.shape[1]).index_put((rows.flatten(),), weighted, accumulate=True)
        return sums[:, :-1] / sums[:, -1:] * self.scale + self.centre

    def _features(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The network's (frames, dim) input, and (frames,) 1 for speech."""
        mean, square = (avg_pool1d(x[None], FRAME_LENGTH, FRAME_SHIFT)[0] for x in (samples, samples.square()))
        powers, settings = square - mean.square(), self.settings
        if settings.causal and not self.system.encoder:
            inputs = gradients.frames_of(samples)[:, None], (speech := _above_background(powers))[:, None]
            return _scan(self.step.start, inputs, (powers.shape[0], self.talker.stats.shape[1] - 1)), speech
        gain, speech = _level(powers)
        if self.system.encoder:
            first = (FRAME_LENGTH - FRAME_SHIFT) // 2
            return (samples * gain)[first : first + powers.shape[0] * FRAME_SHIFT].reshape(-1, FRAME_SHIFT), speech
        statics = gradients.statics(settings, samples * gain, self.talker.warp)
        values = add_deltas(statics, torch) if settings.deltas else statics
        own, stats = speech * (not self.speaker), torch.tensor(self.talker.stats, dtype=torch.float32)
        sums = stats[:, :-1] + own @ torch.stack([values, values.square()])
        return _standardised(values, sums / (stats[0, -1] + own.sum())), speech


def _covering(windows: Windows, speech: Tensor) -> tuple[Tensor, Tensor]:
    """As `Windows.covering`: each window's first frame and its length, both (windows, 1)."""
    frames, overlap, half = torch.arange(speech.shape[0]), windows.overlap, windows.overlap // 2
    is_long, last = frames[-1] >= windows.longest, frames[-1] + 1 - overlap
    begin, end = _marks_around(speech != pad(speech, (1, 0), value=-1)[:-1])
    is_middle = (end - begin >= windows.fade) & (end - begin < 2 * overlap) & (frames == (begin + end) // 2)
    meet = is_middle | (end - begin >= 2 * overlap) & ((frames == begin + half) | (frames == end - half))
    cuts = pad(meet * (1 - speech), (0, half))[half:] * (frames >= overlap) * (frames <= last - windows.fade) * is_long
    first, following = _marks_around((cuts > _highest(pad(cuts, (1, 0)), overlap - 2, 0)[:-1]) | (frames == 0))
    gap = (following.minimum(last) - first).clamp(min=1)
    count = (gap - 1) // (windows.longest - overlap - windows.stride + 1) * is_long + 1
    is_start = first + gap * (((frames - first) * count + gap - 1) // gap) // count == frames
    starts = (is_start & (frames < last.clamp(min=1))).nonzero() // windows.stride * windows.stride
    return starts, torch.cat([starts, last.view(1, 1)])[1:] + overlap - starts


def _marks_around(marks: Tensor) -> tuple[Tensor, Tensor]:
    """For each frame, the last mark up to it, and the next mark or else the end. The first frame has a mark."""
    places, so_far = pad(marks.long(), (0, 1), value=1).nonzero()[:, 0], marks.long().cumsum(0)
    return places[so_far - 1], places[so_far]


def _standardised(values: Tensor, moments: Tensor) -> Tensor:
    return (values - moments[0]) * (moments[1] - moments[0].square()).clamp(min=cmvn.VARIANCE_FLOOR).rsqrt()


def _highest(values: Tensor, before: int, after: int) -> Tensor:
    """Of each of (frames,) values and its neighbours. The first and last are held."""
    return max_pool1d(pad(values[None, None], (before, after), "replicate"), before + 1 + after, 1)[0, 0]


def _level(powers: Tensor) -> tuple[Tensor, Tensor]:
    """As `level.find_speech`: the gain, and (frames,) 1 for speech."""
    powers = powers.clamp(min=level.FAINTEST_POWER)
    powers = powers.minimum(powers.topk(torch.sym_min(level.CLICK_FRAMES, powers.shape[0] // 4) + 1)[0][-1])

    def mean_from(threshold: Tensor) -> Tensor:
        loud = (powers >= threshold.minimum(powers.max())).float()
        return (powers * loud).sum() / loud.sum()

    power, stretch = mean_from(powers.mean()), level.PAUSE_FRAMES
    gate = 2 * _highest(powers, stretch - 1, 0)[torch.sym_min(stretch, powers.shape[0]) - 1 :].min()
    gate = gate * (gate < power / 8)
    for _ in range(THRESHOLD_STEPS):
        power = mean_from(threshold := gate.maximum(level.SPEECH_MARGIN * power))
    loud, gap = (powers >= threshold).float(), level.CLOSURE_FRAMES
    return level.SPEECH_RMS * power.rsqrt(), -_highest(-_highest(pad(loud, (0, gap)), gap, 0), 0, gap)[:-gap]


def _above_background(powers: Tensor) -> Tensor:
    """As in `RunningLevel`: (frames,) 1 for a frame that counts towards the level."""
    is_silent = pad((powers <= level.SILENT_POWER).float(), (1, 0), value=1)
    is_heard = _highest(is_silent, running.OVERLAPPING_FRAMES, 0)[1:] == 0
    quietest = -_highest(torch.where(is_heard, -powers, -1e30), running.BACKGROUND_FRAMES - 1, 0)
    return (is_heard & (powers >= running.ABOVE_BACKGROUND * quietest)).float()


class _Step(nn.Module):
    """One frame of `RunningFeatures`. Its state is the first four arguments, which begin as `start`."""

    def __init__(self, talker: Talker) -> None:
        super().__init__()
        self.talker, weight = talker, cmvn.frames_in(talker.stats)
        start = [0], [talker.power], [weight], talker.stats[:, :-1] / weight
        self.start = [torch.tensor(each, dtype=torch.float32) for each in start]

    def forward(
        self, count: Tensor, average: Tensor, weight: Tensor, moments: Tensor, frame: Tensor, counts: Tensor
    ) -> tuple[Tensor, ...]:
        def level_of(count: Tensor, average: Tensor) -> Tensor:
            return average * (self.talker.power / average) ** 0.5 ** (count / running.LEVEL_HALF_LIFE)

        power = frame.square().mean(1)
        counted, count = power.minimum(running.CLICK_LIMIT * level_of(count, average)), count + counts
        average = torch.lerp(average, counted, counts / count.clamp(1, running.LEVEL_MEMORY))
        now = level_of(count, average)
        speech = counts * (power >= level.SPEECH_MARGIN * now)
        values = gradients.cepstra(frame * (level.SPEECH_RMS * now.rsqrt()), self.talker.warp)
        weight = (weight + speech).clamp(max=running.CMVN_MEMORY)
        moments = moments + speech / weight * (torch.cat([values, values.square()]) - moments)
        return count, average, weight, moments, _standardised(values[0], moments)
