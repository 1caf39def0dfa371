"""Where `to_module` can ask for it, a gradient of a gradient is right, also through the package's own CPU code."""

import copy

import pytest
import torch
from packed_batches import assert_close

from aaitk.nn.cores.blstm import Blstm
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.cores.lstm import ProjectedLstm
from aaitk.nn.cores.tcn import TcnStack
from aaitk.nn.layout import Layout

LAYERS = {
    "tcn": lambda: TcnStack(8, 2).eval(),
    "dense": lambda: DenseStack(8, [8]),
    "frozen dense": lambda: DenseStack(8, [8]).requires_grad_(False),
    "blstm": lambda: Blstm(8, 6, 1),
    "frozen blstm": lambda: Blstm(8, 6, 1).requires_grad_(False),
    "lstm": lambda: ProjectedLstm(8, 6, 4, 1),
}


def penalty_gradients(module, dtype):
    """The input's and the weights' gradients of a penalty on their gradients."""
    module = copy.deepcopy(module).to(dtype)
    x = torch.randn(12, 8, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_()
    inputs = [x, *(each for each in module.parameters() if each.requires_grad)]
    loss = module(x, Layout([7, 5])).square().sum()
    slopes = torch.autograd.grad(loss + x.pow(3).sum() / 100, inputs, create_graph=True)
    return [each.float() for each in torch.autograd.grad(sum(each.square().sum() for each in slopes), inputs)]


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("name", LAYERS)
def test_a_second_order_gradient_is_right(name, onednn, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    torch.manual_seed(0)
    module = LAYERS[name]()
    for ours, exact in zip(*(penalty_gradients(module, each) for each in (torch.float32, torch.float64)), strict=True):
        assert_close(ours, exact)
