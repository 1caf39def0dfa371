"""A gradient of a gradient is right or an error, and the error's remedy makes it right."""

import copy

import pytest
import torch
from packed_batches import assert_close

from aaitk.errors import AaitkError
from aaitk.nn.cores.blstm import Blstm
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.cores.lstm import ProjectedLstm
from aaitk.nn.cores.tcn import TcnStack
from aaitk.nn.layout import Layout

LAYERS = {
    "tcn": lambda: TcnStack(8, 2).eval(),
    "tcn in training": lambda: TcnStack(8, 2, dropout=0.0),
    "dense": lambda: DenseStack(8, [8]),
    "frozen dense": lambda: DenseStack(8, [8]).requires_grad_(False),
    "blstm": lambda: Blstm(8, 6, 1),
    "lstm": lambda: ProjectedLstm(8, 6, 4, 1),
}


def penalty_gradient(module, dtype=torch.float32):
    """The input's gradient of a penalty on the input's gradient."""
    x = torch.randn(12, 8, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_()
    loss = copy.deepcopy(module).to(dtype)(x, Layout([7, 5])).square().sum()
    (slope,) = torch.autograd.grad(loss + x.pow(3).sum() / 100, x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), x)[0].float()


@pytest.mark.parametrize("name", LAYERS)
def test_a_second_order_gradient_is_right_or_refused(name, monkeypatch):
    torch.manual_seed(0)
    module = LAYERS[name]()
    if name == "tcn in training":
        with pytest.raises(AaitkError, match="mkldnn.enabled = False"):
            penalty_gradient(module)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_close(penalty_gradient(module), penalty_gradient(module, torch.float64))
