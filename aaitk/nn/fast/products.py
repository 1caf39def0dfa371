"""Matrix products through oneDNN or MKL, whichever is quicker on this kind of processor."""

from typing import Any

import torch
from torch import Tensor

from aaitk.errors import AaitkError

# MKL leaves an AMD processor's AVX-512 unused, and then runs at half of oneDNN's speed. With AVX2 it wins.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"


def applies_to(x: Tensor) -> bool:
    """Whether the fast path can take this input. Graphs being exported must hold plain operators only."""
    return (
        x.device.type == "cpu"
        and x.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
        and bool(torch.backends.mkldnn.enabled)
        and not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing() or torch.compiler.is_compiling())
    )


def require_first_order() -> None:
    """For each backward pass here, which records no graph. `once_differentiable` lets `autograd.grad` go wrong."""
    if torch.is_grad_enabled():
        raise AaitkError(
            "the fast CPU path has no second-order gradients (create_graph=True); "
            "set torch.backends.mkldnn.enabled = False before the forward pass"
        )


def round_up(rows: int) -> int:
    """The next of 32 sizes an octave. oneDNN compiles and keeps a kernel for each shape, so shapes should recur."""
    step = max(16, 2 ** rows.bit_length() // 64)
    return -(-rows // step) * step


def pad_rows(x: Tensor) -> Tensor:
    """x with zero rows added, to a size that recurs."""
    return torch.cat([x, x.new_zeros(round_up(len(x)) - len(x), x.shape[1])])


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, outside autograd. The weight is contiguous, or the transpose of a contiguous matrix."""
    if PREFERS_ONEDNN or weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return torch.nn.functional.linear(x, weight, bias)


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """grad.T @ x: (frames, out) and (frames, in) to (out, in)."""
    if grad.shape[1] > x.shape[1]:  # oneDNN copies the first argument, so make that the narrower one
        return weight_gradient(x, grad).T
    return product(grad.T, x.contiguous().T)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        require_first_order()
        x, weight = ctx.saved_tensors
        grad_x = product(grad, weight.T) if ctx.needs_input_grad[0] else None
        return grad_x, weight_gradient(grad, x), grad.sum(0)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """torch.nn.functional.linear for (frames, in) inputs."""
    return _Linear.apply(pad_rows(x), weight, bias)[: len(x)]
