import pytest
import torch

from aaitk.nn.randomness import keep_mask, keep_probability


@pytest.mark.parametrize("rate", [0.001, 0.2, 0.5, 0.999])
def test_every_byte_of_a_random_word_keeps_the_stated_share(rate):
    torch.manual_seed(0)
    kept = keep_mask(torch.empty(500_000, 8), rate).mean(dim=0)
    assert kept.tolist() == pytest.approx([keep_probability(rate)] * 8, abs=0.002)
    assert keep_probability(rate) == pytest.approx(1 - rate, abs=1 / 256)
