import numpy as np
import pytest
import torch
from packed_batches import assert_batch_matches

from aaitk.dsp.filters import lowpass
from aaitk.nn.layout import Layout
from aaitk.nn.outputs import PostFilter


@pytest.mark.parametrize("frames", [1, 2, 100])
@pytest.mark.parametrize("cutoff_hz", [10, 20])
def test_it_is_the_filter_that_smooths_the_targets(frames, cutoff_hz):
    x = np.random.default_rng(0).standard_normal((frames, 3), np.float32)
    np.testing.assert_allclose(PostFilter(cutoff_hz)(torch.from_numpy(x)), lowpass(x, cutoff_hz), atol=1e-5)


def test_it_is_the_same_alone_and_batched():
    assert_batch_matches(PostFilter(10), PostFilter(10), [100, 1, 1000], 3)


def test_constant_trajectories_are_unchanged_at_both_edges():
    x = torch.cat([torch.full((60, 2), 50.0), torch.full((5, 2), -20.0)])
    torch.testing.assert_close(PostFilter(10)(x, Layout([60, 5])), x)


def test_ends_10_mm_apart_do_not_ring():
    ramp = torch.linspace(0, 10, 200)[:, None]
    assert (PostFilter(10)(ramp) - ramp).abs().max() < 0.05


def test_it_keeps_float32_under_mixed_precision():
    x = torch.randn(40, 2).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = PostFilter(10)(x, Layout([40]))
    torch.testing.assert_close(mixed, PostFilter(10)(x.float()))


def test_it_adds_nothing_to_a_model_file():
    assert not PostFilter(10).state_dict()
