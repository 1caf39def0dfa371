"""What a network is told beside each frame: the training set's statistics, the speaker, and the seconds around."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense, linear

UNKNOWN_SHARE = 0.25  # of training utterances, whose speaker is hidden so that the network can serve unknown talkers
OFFSET_GAIN = 3.0  # over the root of the input's width; it sets how fast the slow offsets learn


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
