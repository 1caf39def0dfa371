import numpy as np
import pytest
from scipy.signal import correlate, welch

from aaitk.config.system import Variation
from aaitk.features.level import SPEECH_RMS
from aaitk.training.augmentation import Alteration

NOISE = SPEECH_RMS * np.random.default_rng(0).standard_normal(32000, np.float32)


@pytest.mark.parametrize("effect", ["room", "microphone", "background", "telephone"])
def test_an_effect_changes_the_sound_but_not_its_timing_and_depends_on_the_name_alone(effect):
    first, again, other = (Alteration(Variation(**{effect: True}), name).of_audio(NOISE) for name in "aab")
    assert (first.shape, first.dtype) == (NOISE.shape, np.float32)
    assert correlate(first, NOISE).argmax() == len(NOISE) - 1
    assert np.array_equal(first, again)
    assert min(np.std(first - NOISE), np.std(first - other)) > 0.005 * SPEECH_RMS


def test_a_telephone_passes_nothing_above_4_khz_not_even_the_noise():
    hertz, power = welch(Alteration(Variation(telephone=True, noise=True), "a").of_audio(NOISE), 16000)
    assert power[hertz > 4200].max() < 1e-5 * power[(hertz > 500) & (hertz < 3000)].mean()
