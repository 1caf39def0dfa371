import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aaitk.nn.fast import products
from aaitk.nn.fast.products import applies_to, round_up


@given(st.integers(1, 10**7))
def test_rounding_up_adds_few_rows(rows):
    assert rows <= round_up(rows) <= max(rows + 15, rows * 33 / 32)


def test_batches_of_a_wide_range_of_sizes_share_few_shapes():
    assert len({round_up(rows) for rows in range(4097, 8193)}) == 32


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch lacks oneDNN")
@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("outputs", [3, 40])
def test_either_library_gives_torchs_linear_layer_and_gradients(monkeypatch, onednn, outputs):
    monkeypatch.setattr(products, "PREFERS_ONEDNN", onednn)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((21, 7), (outputs, 7), (outputs,))]
    ours, plain = (linear(*inputs) for linear in (products.linear, torch.nn.functional.linear))
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(each.square().sum(), inputs) for each in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_the_fast_path_takes_only_float32_on_a_cpu():
    x = torch.zeros(1)
    assert applies_to(x) == torch.backends.mkldnn.is_available()
    assert not applies_to(x.double())
    assert not applies_to(x.to("meta"))
    with torch.autocast("cpu", torch.bfloat16):
        assert not applies_to(x)
