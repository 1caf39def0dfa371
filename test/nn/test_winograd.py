import pytest
import torch
from packed_batches import assert_close
from torch import nn

from aaitk.nn.layout import Layout
from aaitk.nn.winograd import Tiling, conv_relu_dropout


@pytest.mark.parametrize("dilation", [1, 4, 32])
def test_outputs_and_gradients_match_conv1d_under_the_same_dropout_mask(dilation):
    torch.manual_seed(0)
    lengths = [70, 3, 31]
    conv = nn.Conv1d(48, 64, 3, padding=dilation, dilation=dilation)
    x, direction = torch.randn(104, 48, requires_grad=True), torch.randn(104, 64)

    torch.manual_seed(1)
    fast = conv_relu_dropout(x, conv.weight, conv.bias, Tiling(Layout(lengths), dilation, causal=False), 0.2)
    torch.manual_seed(1)
    plain = torch.cat([conv(utterance.T).T for utterance in x.split(lengths)]).relu()
    plain = plain * (torch.rand(plain.shape) >= 0.2) / 0.8

    assert_close(fast, plain)
    gradients = [torch.autograd.grad(y, [x, conv.weight, conv.bias], direction) for y in (fast, plain)]
    for actual, expected in zip(*gradients, strict=True):
        assert_close(actual, expected)
