"""Agreement with Kaldi's binaries is tested through the command, in test/cli/test_mfcc_command.py."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.dsp.clock import frame_count
from aaitk.features.mfcc import mfcc, mfcc_of_blocks

NOISE = np.random.default_rng(0).normal(0, 0.1, 160_000).astype(np.float32)


@given(samples=st.integers(0, 90_000), cuts=st.lists(st.integers(0, 90_000), max_size=6))
def test_blocks_give_what_the_whole_gives(samples, cuts):
    whole = mfcc(NOISE[:samples])
    assert (whole.shape, whole.dtype) == ((frame_count(samples), 13), np.float32)
    np.testing.assert_allclose(mfcc_of_blocks(np.split(NOISE[:samples], sorted(cuts))), whole, atol=1e-3)


def test_gain_moves_only_the_log_energy():
    np.testing.assert_allclose(mfcc(NOISE / 10) - mfcc(NOISE), [[-np.log(100)] + [0] * 12] * 998, atol=1e-3)


def test_a_strided_float64_channel_is_read_rightly():
    stereo = np.stack([NOISE, NOISE[::-1]], axis=1).astype(np.float64)
    np.testing.assert_array_equal(mfcc(stereo[:, 0]), mfcc(NOISE))


def test_the_noise_floor_stands_for_real_white_noise():
    floor = mfcc(np.zeros(400), noise_power=0.1**2)[0]
    real = mfcc(NOISE)
    assert floor[0] == pytest.approx(real[:, 0].mean(), abs=0.02)
    assert np.all(np.abs(floor - real.mean(axis=0)) < 0.7 * real.std(axis=0))


def test_a_long_recording_is_never_held_whole():
    tracemalloc.start()
    frames = len(mfcc_of_blocks(NOISE for _ in range(60)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == frame_count(60 * len(NOISE))
    assert peak < 60 * NOISE.nbytes / 3
