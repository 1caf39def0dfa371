import pytest
import torch

from aaitk.nn.frozen import freeze
from aaitk.nn.layout import Chain
from aaitk.nn.tcn import TcnStack


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("width", "for_int8"), [(8, False), (136, False), (136, True)])
@torch.no_grad()
def test_a_frozen_tcn_equals_plain_convolutions(causal, width, for_int8):
    torch.manual_seed(0)
    plain = TcnStack(width, blocks=5, causal=causal).eval()
    frozen = Chain([plain])
    freeze(frozen, for_int8)
    assert frozen[0] is not plain
    for frames in (1, 2, 15, 16, 17, 96, 301):
        x = torch.randn(frames, width)
        torch.testing.assert_close(frozen(x), plain(x), atol=1e-4, rtol=0)
