import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.audio.reading import to_model_rate
from aaitk.inference.streaming import LiveResampler

RATES = [8000, 11025, 22050, 44100, 48000, 96000]


def resampled(chunks, rate):
    resampler = LiveResampler(rate)
    return np.concatenate([*map(resampler.push, chunks), resampler.finish()])


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate // 5) / rate).astype(np.float32)


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_keeps_its_size_and_timing(rate):
    np.testing.assert_allclose(resampled([tone(3000, rate)], rate)[200:-200], tone(3000, 16000)[200:-200], atol=1e-4)


def test_a_tone_above_8_khz_does_not_alias():
    assert np.abs(resampled([tone(8200, 44100)], 44100)[200:-200]).max() < 1e-5


@given(rate=st.sampled_from(RATES), length=st.integers(0, 3000), cuts=st.lists(st.integers(0, 3000), max_size=8))
def test_any_chunks_give_the_same_samples_and_as_many_as_a_file_does(rate, length, cuts):
    samples = np.random.default_rng(0).uniform(-1, 1, length).astype(np.float32)
    whole = resampled([samples], rate)
    assert len(whole) == len(to_model_rate(samples, rate))
    np.testing.assert_allclose(resampled(np.split(samples, sorted(cuts)), rate), whole, atol=1e-6)
