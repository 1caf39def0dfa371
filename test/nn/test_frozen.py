import pytest
import torch

from aaitk.nn.frozen import freeze
from aaitk.nn.layout import Chain
from aaitk.nn.tcn import TcnStack


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("for_int8", [False, True])
@torch.no_grad()
def test_a_frozen_tcn_equals_plain_convolutions(causal, for_int8):
    torch.manual_seed(0)
    plain = TcnStack(8, blocks=5, causal=causal).eval()
    frozen = Chain([plain])
    freeze(frozen, for_int8)
    assert frozen[0] is not plain
    for frames in (1, 2, 15, 16, 17, 96, 301):
        x = torch.randn(frames, 8)
        torch.testing.assert_close(frozen(x), plain(x), atol=1e-4, rtol=0)
