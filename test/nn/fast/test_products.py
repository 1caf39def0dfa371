import torch
from hypothesis import given
from hypothesis import strategies as st

from aaitk.nn.fast.products import applies_to, round_up


@given(st.integers(1, 10**7))
def test_rounding_up_adds_few_rows(rows):
    assert rows <= round_up(rows) <= max(rows + 15, rows * 33 / 32)


def test_batches_of_a_wide_range_of_sizes_share_few_shapes():
    assert len({round_up(rows) for rows in range(4097, 8193)}) == 32


def test_the_fast_path_takes_only_float32_on_a_cpu():
    x = torch.zeros(1)
    assert applies_to(x) == torch.backends.mkldnn.is_available()
    assert not applies_to(x.double())
    assert not applies_to(x.to("meta"))
    with torch.autocast("cpu", torch.bfloat16):
        assert not applies_to(x)
