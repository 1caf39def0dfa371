"""One-way LSTM layers with a recurrent projection, and the ways to run any LSTM on a packed batch."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from aaitk.config.design import NetworkDesign
from aaitk.nn.export_recurrent import onnx_layer
from aaitk.nn.layout import Layout
from aaitk.nn.linear import round_up


def build(settings: NetworkDesign, in_dim: int, layers: int) -> tuple[nn.Module, int]:
    return ProjectedLstm(in_dim, settings.cells, settings.projection, layers), settings.projection


class ProjectedLstm(nn.Module):
    """(frames, in_dim) to (frames, projection).

    Neither oneDNN nor ONNX has a projected LSTM. An ordinary one is the same thing if the projection is folded into
    its recurrent weights and also applied to its output.
    """

    def __init__(self, in_dim: int, cells: int, projection: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_dim, cells, layers, proj_size=projection)

    def forward(self, x: Tensor, layout: Layout | None = None) -> Tensor:
        if torch.compiler.is_dynamo_compiling():  # which would unroll every frame
            return torch.compiler.disable(self.forward)(x, layout)
        if x.is_cuda:
            return as_packed_sequence(self.lstm, x, layout)
        for input_weight, hidden_weight, input_bias, hidden_bias, projection in self.lstm.all_weights:
            x = one_way([input_weight, hidden_weight @ projection, input_bias, hidden_bias], x, layout) @ projection.T
        return x


def one_way(weights: Sequence[Tensor], x: Tensor, layout: Layout | None, reverse: bool = False) -> Tensor:
    """One layer, by nn.LSTM's two weights and two biases: (frames, in_dim) to (frames, cells)."""
    if layout is None:
        y = _on_a_grid(weights, (x.flip(0) if reverse else x)[:, None]).squeeze(1)
        return y.flip(0) if reverse else y
    # The padding comes last, so it cannot reach the output.
    steps, places = round_up(max(layout.lengths)), layout.padded_rows(reverse)
    grid = x.new_zeros(steps * len(layout.lengths), x.shape[1]).index_copy(0, places, x)
    return _on_a_grid(weights, grid.unflatten(0, (steps, -1))).flatten(0, 1).index_select(0, places)


def _on_a_grid(weights: Sequence[Tensor], x: Tensor) -> Tensor:
    """(steps, utterances, in_dim) to (steps, utterances, cells)."""
    if isinstance(x.shape[0], torch.SymInt) and torch.onnx.is_in_onnx_export():
        return onnx_layer("LSTM", weights, x)[0].squeeze(1)
    state = x.new_zeros(1, x.shape[1], weights[1].shape[1])
    return torch.lstm(x, (state, state), list(weights), True, 1, 0.0, torch.is_grad_enabled(), False, False)[0]


def as_packed_sequence(lstm: nn.LSTM, x: Tensor, layout: Layout | None) -> Tensor:
    """The route for cuDNN; on a CPU its backward pass is very slow. Unlike `lstm(x)`, it has gradients in eval mode."""
    lengths = list(layout.lengths) if layout else [len(x)]
    rows, sizes, *_ = nn.utils.rnn.pack_sequence(torch.arange(len(x)).split(lengths), enforce_sorted=False)
    rows = rows.to(x.device, non_blocking=True)
    layers, widths = len(lstm.all_weights), (lstm.proj_size or lstm.hidden_size, lstm.hidden_size)
    state = [x.new_zeros(layers, len(lengths), width) for width in widths]
    weights, learns = tuple(chain(*lstm.all_weights)), torch.is_grad_enabled()
    y = torch.lstm(x.index_select(0, rows), sizes, state, weights, True, lstm.num_layers, 0, learns, lstm.bidirectional)
    return y[0].index_select(0, rows.argsort())
