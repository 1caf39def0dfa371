"""Matrix products, in which every network spends its time. On a CPU they go to oneDNN or MKL, whichever is quicker."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# MKL leaves an AMD processor's AVX-512 unused, and then runs at half of oneDNN's speed. With AVX2 it wins.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"


def takes_cpu_kernels(x: Tensor) -> bool:
    """Whether this package's own CPU code can take this input. A graph being exported holds plain operators only."""
    return (
        x.device.type == "cpu"
        and x.dtype == torch.float32
        and not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing() or torch.compiler.is_compiling())
    )


def _takes_onednn(x: Tensor) -> bool:
    """torch for Apple Silicon has none."""
    return takes_cpu_kernels(x) and torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """For arithmetic on x's device that needs float32."""
    kind = x.device.type
    return torch.autocast(kind, enabled=False) if torch.amp.is_autocast_available(kind) else nullcontext()


def _by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def _onednn_works() -> bool:
    """The operator is private to torch, so any version may drop or change it."""
    values = torch.arange(12, dtype=torch.float32, device="cpu").view(4, 3)
    cases = [(values, values[:2], values[0, :2]), (values.T, values.T, None)]
    try:
        return all(torch.equal(_by_onednn(*case), nn.functional.linear(*case)) for case in cases)
    except (AttributeError, RuntimeError, TypeError):
        return False


def round_up(rows: int) -> int:
    """The next of 32 sizes an octave. oneDNN compiles and keeps a kernel for each shape, so shapes should recur."""
    step = max(16, 2 ** rows.bit_length() // 64)
    return -(-rows // step) * step


def padded_count(rows: int, x: Tensor) -> int:
    """How many rows to compute from x when `rows` are needed."""
    return round_up(rows) if _takes_onednn(x) else rows


def pad_rows(x: Tensor) -> Tensor:
    """x, with rows of zeros added where a size that recurs is quicker."""
    if not _takes_onednn(x) or round_up(len(x)) == len(x):
        return x
    return torch.cat([x, x.new_zeros(round_up(len(x)) - len(x), x.shape[1])])


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, in float32 on a CPU. The weight is contiguous, or the transpose of a contiguous matrix."""
    if PREFERS_ONEDNN and not torch.is_grad_enabled() and _takes_onednn(x) and _onednn_works():  # it has no gradient
        return _by_onednn(x, weight, bias)
    return nn.functional.linear(x, weight, bias)


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """grad.T @ x: (frames, out) and (frames, in) to (out, in)."""
    if grad.shape[1] > x.shape[1]:  # oneDNN copies the first argument, so make that the narrower one
        return weight_gradient(x, grad).T
    return product(grad.T, x.contiguous().T)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(grad, weight.T) if of_x else None,
            weight_gradient(grad, x) if of_weight else None,
            grad.sum(0) if of_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch.nn.functional.linear, by the quickest route that the device has."""
    learns = torch.is_grad_enabled()
    if not (_takes_onednn(x) and (PREFERS_ONEDNN or learns) and x.dim() == 2 and len(x)):
        return nn.functional.linear(x, weight, bias)
    return (_Linear.apply if learns else product)(pad_rows(x).contiguous(), weight, bias)[: len(x)]


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
