import pytest
import torch
from packed_batches import assert_batch_matches, assert_close, changed_rows

from aaitk.nn.cores.conformer import Attention, Band, Conformer, Options, reach

OPTIONS = Options(heads=3, context=4, kernel=5, expansion=2)


@pytest.fixture
def conformer():
    torch.manual_seed(0)
    return Conformer(5, 8, 2, 0.1, OPTIONS).eval()


@pytest.mark.parametrize("frames", [1, 4, 9, 30])
def test_attention_by_blocks_is_torchs_own_under_a_banded_mask(frames):
    torch.manual_seed(0)
    attention, x = Attention(12, heads=3, context=4), torch.randn(frames, 12)
    torch.nn.init.normal_(attention.distance_bias)
    distances = torch.arange(frames) - torch.arange(frames)[:, None]
    mask = attention.distance_bias[:, distances.clamp(-4, 4) + 4].masked_fill(distances.abs() > 4, -torch.inf)
    layers = attention.query, attention.key, attention.value
    heads = (layer(attention.norm(x)).reshape(frames, 3, 4).transpose(0, 1) for layer in layers)
    heard = torch.nn.functional.scaled_dot_product_attention(*heads, mask).transpose(0, 1).reshape(frames, 12)
    assert_close(attention(x, Band(4, x, None)), attention.output(heard))


@pytest.mark.parametrize("lengths", [[17], [1, 2, 3], [8, 41, 4, 13]])
def test_a_batch_gives_what_each_utterance_gives_alone(conformer, lengths):
    assert_batch_matches(conformer, conformer, lengths, 5)


def test_a_frame_matters_exactly_as_far_as_the_stated_reach(conformer):
    far = reach(2, OPTIONS)
    assert changed_rows(conformer, [10, 60], 5, row=40) == list(range(40 - far, 40 + far + 1))


def test_a_stretch_of_a_long_recording_gives_what_it_gives_alone(conformer):
    x, far = torch.randn(20_000, 5), reach(2, OPTIONS)
    with torch.no_grad():
        assert_close(conformer(x)[15_001 + far : 15_101 - far], conformer(x[15_001:15_101])[far:-far])
