"""Recurrent stacks. Their parameters are nn.LSTM's, and neither another utterance nor padding changes an output."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from aaitk.nn.fast import products, recurrence
from aaitk.nn.layout import Layout

FEW_CELLS = 256  # up to which the fused kernel is quicker than stepping, for all its padding


def _in_frame_order(time_major: Tensor, rows: Tensor) -> Tensor:
    return time_major.index_select(0, rows.argsort())


def _as_packed_sequence(lstm: nn.LSTM, x: Tensor, layout: Layout) -> Tensor:
    """The route for cuDNN. On a CPU its backward pass is very slow."""
    rows = layout.time_major_rows()
    packed = PackedSequence(x.index_select(0, rows), torch.tensor(layout.utterances_per_step()))
    return _in_frame_order(lstm(packed)[0].data, rows)


def _stepped_layer(x: Tensor, weights: Sequence[Sequence[Tensor]], layout: Layout) -> Tensor:
    orders = layout.time_major_rows(), layout.time_major_rows(reverse=True)
    outputs = recurrence.two_lstms([x.index_select(0, rows) for rows in orders], weights, layout.utterances_per_step())
    return torch.cat(list(map(_in_frame_order, outputs, orders)), dim=1)


def _fused_layer(x: Tensor, weights: Sequence[Sequence[Tensor]], layout: Layout) -> Tensor:
    directions = zip(weights, (False, True), strict=True)
    return torch.cat([_padded(partial(_one_way, own), x, layout, reverse) for own, reverse in directions], dim=1)


def _one_way(weights: Sequence[Tensor], x: Tensor) -> Tensor:
    """One layer of torch's fused kernel: (steps, utterances, in_dim) to (steps, utterances, cells)."""
    state = x.new_zeros(1, x.shape[1], weights[1].shape[1])
    return torch.lstm(
        x,
        (state, state),
        list(weights),
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )[0]


def _padded(one_way: Callable[[Tensor], Tensor], x: Tensor, layout: Layout, reverse: bool = False) -> Tensor:
    """Runs one-way layers on a (steps, utterances) grid. Its padding comes last, so it cannot reach their output."""
    steps, places = products.round_up(max(layout.lengths)), layout.padded_rows(reverse)
    grid = x.new_zeros(steps * len(layout.lengths), x.shape[1]).index_copy(0, places, x)
    return one_way(grid.unflatten(0, (steps, -1))).flatten(0, 1).index_select(0, places)


class Blstm(nn.Module):
    """Bidirectional LSTM layers: (frames, in_dim) to (frames, 2 x cells)."""

    def __init__(self, in_dim: int, cells: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_dim, cells, layers, bidirectional=True)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if layout is None:
            return self.lstm(x[:, None])[0][:, 0]
        if not products.applies_to(x):
            return _as_packed_sequence(self.lstm, x, layout)
        weights = self.lstm.all_weights
        layer = _fused_layer if self.lstm.hidden_size <= FEW_CELLS else _stepped_layer
        for both_directions in zip(weights[::2], weights[1::2], strict=True):
            x = layer(x, both_directions, layout)
        return x


class ProjectedLstm(nn.Module):
    """One-way LSTM layers with a recurrent projection: (frames, in_dim) to (frames, projection).

    Neither oneDNN nor ONNX has a projected LSTM. An ordinary one is the same thing if the projection is folded into
    its recurrent weights and also applied to its output.
    """

    def __init__(self, in_dim: int, cells: int, projection: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_dim, cells, layers, proj_size=projection)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if layout is None:
            return self._layers(x[:, None])[:, 0]
        if not products.applies_to(x):
            return _as_packed_sequence(self.lstm, x, layout)
        return _padded(self._layers, x, layout)

    def _layers(self, x: Tensor) -> Tensor:
        """(steps, utterances, in_dim) to (steps, utterances, projection)."""
        for input_weight, hidden_weight, input_bias, hidden_bias, projection in self.lstm.all_weights:
            x = _one_way([input_weight, hidden_weight @ projection, input_bias, hidden_bias], x) @ projection.T
        return x
