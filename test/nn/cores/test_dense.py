import pytest
import torch
from packed_batches import assert_batch_matches, assert_close
from torch import nn

from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.linear import Dense


@pytest.mark.parametrize("lengths", [[1], [16], [7, 1100]])
def test_outputs_and_gradients_match_linear_layers(lengths):
    torch.manual_seed(0)
    stack = DenseStack(39, [64, 5], dropout=0.5).eval()

    def plain(x):
        for layer in stack.layers:
            x = nn.functional.linear(x, layer.weight, layer.bias).relu()
        return x

    assert_batch_matches(stack, plain, lengths, 39)


@pytest.mark.parametrize("x", [torch.ones(4), torch.ones(2, 3, 4), torch.arange(40.0).view(4, 10).T[::2]])
def test_dense_stands_in_for_linear_whatever_the_shape_or_strides(x):
    linear, dense = nn.Linear(4, 3), Dense(4, 3)
    dense.load_state_dict(linear.state_dict())
    assert_close(dense(x), linear(x))
