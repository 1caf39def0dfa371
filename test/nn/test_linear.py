import copy
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from packed_batches import assert_batch_matches, assert_close

from aaitk.nn.cores.blstm import Blstm
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.cores.tcn import TcnStack
from aaitk.nn.layout import Chain, Layout
from aaitk.nn.linear import _onednn_works, linear, round_up, takes_cpu_kernels


@given(st.integers(1, 10**7))
def test_rounding_up_adds_few_rows(rows):
    assert rows <= round_up(rows) <= max(rows + 15, rows * 33 / 32)


def test_batches_of_a_wide_range_of_sizes_share_few_shapes():
    assert len({round_up(rows) for rows in range(4097, 8193)}) == 32


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch lacks oneDNN")
@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("outputs", [3, 40])
def test_either_library_gives_torchs_linear_layer_and_gradients(monkeypatch, onednn, outputs):
    monkeypatch.setattr("aaitk.nn.linear.PREFERS_ONEDNN", onednn)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((21, 7), (outputs, 7), (outputs,))]
    ours, plain = (each(*inputs) for each in (linear, torch.nn.functional.linear))
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(each.square().sum(), inputs) for each in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "operators",
    [{}, {"_linear_pointwise": lambda x, weight: x @ weight.T}, {"_linear_pointwise": lambda x, w, *_: x @ w.T}],
    ids=["missing", "other arguments", "other result"],
)
def test_results_are_right_without_torchs_private_operators(monkeypatch, request, operators):
    monkeypatch.setattr("aaitk.nn.linear.PREFERS_ONEDNN", True)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    _onednn_works.cache_clear()
    request.addfinalizer(_onednn_works.cache_clear)
    torch.manual_seed(0)
    layers = Chain([DenseStack(6, [8]), TcnStack(8, 2, dropout=0.0), Blstm(8, 300, 1)])
    exact = copy.deepcopy(layers).double()
    assert_batch_matches(layers, layers, [20, 9], 6)
    x = torch.randn(20, 6)
    assert_close(layers(x, Layout([20])), exact(x.double()).float())


def test_the_cpu_kernels_take_only_float32_on_a_cpu():
    x = torch.zeros(1)
    assert takes_cpu_kernels(x)
    assert not takes_cpu_kernels(x.double())
    assert not takes_cpu_kernels(x.to("meta"))
    with torch.autocast("cpu", torch.bfloat16):
        assert not takes_cpu_kernels(x)
