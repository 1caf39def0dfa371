"""Each piece of CPU code in `aaitk.nn` against the plain operators that could replace it, on one training batch."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

from measure import Comparison, Options, compare, measure_call

LENGTHS = range(150, 470, 20)  # frames of 16 utterances
STEPS = 3


def prepare(piece: str, width: int, plain: bool) -> Callable[[], object]:
    import torch

    from aaitk.nn.cores import blstm, dense, lstm, tcn
    from aaitk.nn.layout import Layout
    from aaitk.training.workers import tuned_for_training

    layout, x = Layout(LENGTHS), torch.randn(sum(LENGTHS), width, requires_grad=True)
    layers: Callable[[torch.Tensor, Layout], torch.Tensor]
    switch: Any
    if piece == "winograd":
        layers, switch = tcn.TcnStack(width), mock.patch.object(tcn, "takes_cpu_kernels", lambda _: False)
    elif piece == "onednn":
        layers, switch = dense.DenseStack(width, [width] * 3), mock.patch("aaitk.nn.linear.PREFERS_ONEDNN", False)
    else:
        layers = stack = blstm.Blstm(width, width, 1)
        switch = mock.patch.object(stack, "forward", partial(lstm.as_packed_sequence, stack.lstm))
    if plain:
        switch.start()

    def train(steps: int = STEPS) -> None:
        with tuned_for_training():
            for _ in range(steps):
                layers(x, layout).sum().backward()

    train(1)
    return train


def run(options: Options) -> list[Comparison]:
    pieces = [
        ("winograd", 128, "Winograd's convolution with its dropout, TCN-128", "one product a convolution"),
        ("winograd", 256, "the same, TCN-256", "one product a convolution"),
        ("onednn", 512, "oneDNN's products, three dense layers of 512", "MKL's"),
        ("lstm", 128, "a padded grid, BLSTM of 128 cells", "`PackedSequence`"),
    ]
    comparisons = []
    for piece, width, work, baseline in pieces:
        plain, ours = (partial(measure_call, prepare, piece, width, each) for each in (True, False))
        comparisons.append(compare(work, baseline, plain, ours, options.repeats))
    return comparisons
