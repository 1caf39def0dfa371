"""Small layers around a network's body: standardising, input dropout, speakers and error bars."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from aaitk.nn.dense import Dense, DenseStack
from aaitk.nn.layout import Layout

UNKNOWN_SHARE = 0.25  # of training utterances, whose speaker is hidden so that the network can serve unknown talkers
LOG_DEVIATION_LIMIT = 4.0


def per_frame(values: Tensor, layout: Layout | None) -> Tensor:
    """(utterances, ...) to something that broadcasts over (frames, ...)."""
    return values if layout is None else values.index_select(0, layout.utterance_of_frame)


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


def drop_channels(x: Tensor, layout: Layout | None, rate: float) -> Tensor:
    """Each utterance loses its own random share of channels, from start to end."""
    kept = nn.functional.dropout(x.new_ones(len(layout.lengths) if layout else 1, x.shape[1]), rate)
    return x * per_frame(kept, layout)


class SpeakerLayers(nn.Module):
    """Each speaker's shift of the first layer, and correction of the read-out. Speaker 0, the unknown, has neither."""

    def __init__(self, speakers: int, in_width: int, out_width: int, channels: int) -> None:
        super().__init__()
        self.shifts = nn.Parameter(torch.zeros(speakers, in_width))
        self.read_outs = nn.Parameter(torch.zeros(speakers, channels, out_width + 1))

    def one_hot(self, speakers: Tensor, layout: Layout | None) -> Tensor:
        """(utterances,) numbers to (frames or 1, speakers) weights."""
        if self.training:
            speakers = speakers * (torch.rand(len(speakers), device=speakers.device) >= UNKNOWN_SHARE)
        return per_frame(
            speakers[:, None] == torch.arange(1, len(self.shifts) + 1, device=speakers.device), layout
        ).float()

    def shift(self, one_hot: Tensor) -> Tensor:
        return one_hot @ self.shifts

    def correction(self, hidden: Tensor, one_hot: Tensor) -> Tensor:
        rows = self.read_outs.flatten(0, 1)
        by_speaker = nn.functional.linear(hidden, rows[:, :-1], rows[:, -1]).unflatten(1, self.read_outs.shape[:2])
        return (by_speaker * one_hot[:, :, None]).sum(dim=1)


class DeviationOutput(nn.Module):
    """Log standard deviations from the last hidden layer, which learns nothing from them."""

    def __init__(self, in_dim: int, channels: int) -> None:
        super().__init__()
        self.hidden, self.linear = DenseStack(in_dim, [32]), Dense(32, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        return LOG_DEVIATION_LIMIT * torch.tanh(self.linear(self.hidden(hidden.detach())).float() / LOG_DEVIATION_LIMIT)
