"""A gradient of a gradient is right or an error, and the error's remedy makes it right."""

import copy

import pytest
import torch
from packed_batches import assert_close

from aaitk.errors import AaitkError
from aaitk.nn.dense import DenseStack
from aaitk.nn.encoders.projection import frozen_linear
from aaitk.nn.layout import Layout
from aaitk.nn.lstm import FEW_CELLS, Blstm, ProjectedLstm
from aaitk.nn.tcn import TcnStack

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch lacks oneDNN")


class Frozen(torch.nn.Linear):
    def forward(self, x, layout):
        return frozen_linear(x, self.weight.detach())


HAND_WRITTEN = {
    "tcn": lambda: TcnStack(8, 2),
    "dense": lambda: DenseStack(8, [8]),
    "wide blstm": lambda: Blstm(8, FEW_CELLS + 1, 1),
    "frozen": lambda: Frozen(8, 8),
}
FUSED = {"blstm": lambda: Blstm(8, 6, 1), "lstm": lambda: ProjectedLstm(8, 6, 4, 1)}


def penalty_gradient(module, dtype=torch.float32):
    """The input's gradient of a penalty on the input's gradient."""
    x = torch.randn(12, 8, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_()
    loss = copy.deepcopy(module).to(dtype).eval()(x, Layout([7, 5])).square().sum()
    (slope,) = torch.autograd.grad(loss + x.pow(3).sum() / 100, x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), x)[0].float()


@pytest.mark.parametrize("name", HAND_WRITTEN | FUSED)
def test_a_second_order_gradient_is_right_or_refused(name, monkeypatch):
    torch.manual_seed(0)
    module = (HAND_WRITTEN | FUSED)[name]()
    if name in HAND_WRITTEN:
        with pytest.raises(AaitkError, match="mkldnn.enabled = False"):
            penalty_gradient(module)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_close(penalty_gradient(module), penalty_gradient(module, torch.float64))
