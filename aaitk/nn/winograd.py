"""The TCN's convolution for training on a CPU, by Winograd's F(6, 3): 8 matrix products do the work of 18.

Frames a dilation apart form chains. The chains of all utterances are joined, with zeros between, and cut into tiles
of 6 outputs, which need 8 inputs. A tile's inputs and the taps are evaluated at 8 points, multiplied there, and
interpolated back (Lavin and Gray 2016). Both steps are sparse maps over rows, so one pass of `embedding_bag` does
each, dilation and utterance edges included, and their transposes give the gradients. A tile may span two utterances;
what each adds to the other's outputs cancels, up to rounding.
"""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from aaitk.nn.layout import Layout
from aaitk.nn.linear import product, round_up, weight_gradient

TAPS, TILE = 3, 6
FINITE_POINTS = (1, -1, 2, -2, 0.5, -0.5, 0)  # the eighth is infinity; these keep float32 error near 1e-6
POINTS = len(FINITE_POINTS) + 1


def _evaluation(coefficients: int) -> np.ndarray:
    """(points, coefficients) matrix that evaluates a polynomial at every point."""
    return np.vstack([np.vander(FINITE_POINTS, coefficients, increasing=True), np.eye(coefficients)[-1]])


TAP_TRANSFORM = torch.tensor(_evaluation(TAPS), dtype=torch.float32)
OUTPUT_TRANSFORM = _evaluation(TILE)
INPUT_TRANSFORM = np.linalg.inv(_evaluation(POINTS)).T.round(12)


class RowMap:
    """A sparse matrix that multiplies (rows, width) tensors from the left."""

    def __init__(self, matrix: scipy.sparse.sparray) -> None:
        rows = matrix.tocsr()
        self.columns, self.offsets, self.weights = map(torch.from_numpy, (rows.indices, rows.indptr[:-1], rows.data))

    def __call__(self, x: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns, x.detach().contiguous(), self.offsets, mode="sum", per_sample_weights=self.weights
        )


def _frames_to_points(transform: np.ndarray, frame_at: np.ndarray, frames: int) -> scipy.sparse.csr_array:
    """(points x tiles, frames) matrix that transforms each tile. `frame_at` is (tiles, positions), -1 for a zero."""
    tiles, positions = frame_at.shape
    weights = np.tile(transform.astype(np.float32), tiles) * (frame_at >= 0).ravel()
    columns = np.tile(frame_at.clip(min=0).ravel(), POINTS)
    offsets = np.arange(0, weights.size + 1, positions, dtype=np.int32)
    matrix = scipy.sparse.csr_array((weights.ravel(), columns, offsets), shape=(POINTS * tiles, frames))
    matrix.eliminate_zeros()
    return matrix


class Tiling:
    """The sparse maps for one batch and one dilation."""

    def __init__(self, layout: Layout, dilation: int, causal: bool) -> None:
        past = 2 if causal else 1
        frames = sum(layout.lengths)
        utterance = layout.utterance_of_frame.numpy()
        chain = utterance * dilation + np.arange(frames) % dilation
        order = np.argsort(chain, kind="stable")
        slots = np.arange(frames) + past * np.cumsum(np.diff(chain[order], prepend=-1) > 0)

        tiles = round_up(int(slots[-1] - past) // TILE + 1)
        frame_at = np.full(tiles * TILE + TAPS - 1, -1, np.int32)
        frame_at[slots] = order
        windows = np.lib.stride_tricks.sliding_window_view(frame_at, POINTS)[::TILE]
        inputs = _frames_to_points(INPUT_TRANSFORM, windows, frames)
        outputs = _frames_to_points(OUTPUT_TRANSFORM, windows[:, past : past + TILE], frames)
        self.from_input, self.to_input = RowMap(inputs), RowMap(inputs.T)
        self.from_output, self.to_output = RowMap(outputs), RowMap(outputs.T)


class _ConvReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor, tiling: Tiling, dropout: float) -> Tensor:
        at_points = tiling.from_input(x)
        # The first point, 1, reaches every output with weight 1, so it can carry the bias.
        biases = [bias] + [None] * (POINTS - 1)
        y = tiling.to_output(torch.cat(list(map(product, at_points.chunk(POINTS), kernels, biases)))).relu_()
        if dropout:
            y.mul_(torch.rand(y.shape).ge_(dropout))
        ctx.tiling = tiling
        ctx.save_for_backward(at_points, kernels, y)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        at_points, kernels, y = ctx.saved_tensors
        # y is zero wherever the ReLU or the dropout stopped a value, so no mask is kept.
        grads = ctx.tiling.from_output(torch.ops.aten.threshold_backward(grad, y, 0)).chunk(POINTS)
        grad_x = ctx.tiling.to_input(torch.cat(list(map(product, grads, kernels.mT))))
        grad_kernels = torch.stack(list(map(weight_gradient, grads, at_points.chunk(POINTS))))
        return grad_x, grad_kernels, grads[0].sum(0), None, None


def conv_relu_dropout(x: Tensor, weight: Tensor, bias: Tensor, tiling: Tiling, dropout: float) -> Tensor:
    """(total frames, in) to (total frames, out), for nn.Conv1d's (out, in, 3) weight."""
    gain = 1 / (1 - dropout)  # passes through the ReLU, and is cheaper on the weights than on the frames
    kernels = (gain * TAP_TRANSFORM @ weight.permute(2, 0, 1).contiguous().flatten(1)).view(POINTS, *weight.shape[:2])
    return _ConvReluDropout.apply(x, kernels, gain * bias, tiling, dropout)
