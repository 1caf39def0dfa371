import numpy as np
import pytest
from scipy.signal import correlate, welch

from aaitk.config.system import Augmentation
from aaitk.features.level import SPEECH_RMS
from aaitk.io.interval import Interval
from aaitk.training.augmentation import Augmenter
from aaitk.training.tasks import ctc_units
from aaitk.trajectories import Trajectories

NOISE = SPEECH_RMS * np.random.default_rng(0).standard_normal(32000, np.float32)


@pytest.mark.parametrize(
    "augmentation", [Augmentation(), Augmentation(speed=0.9, noise=True), Augmentation(speed=1.1)], ids=str
)
def test_audio_ema_and_labels_stay_in_step(augmentation):
    times, ema = np.arange(32000) / 16000, np.zeros((500, 1), np.float32)
    burst = (np.sin(2 * np.pi * 500 * times) * np.exp(-(((times - 1.2) / 0.02) ** 2))).astype(np.float32)
    ema[300] = 1
    audio = Augmenter(augmentation, "utt").of_audio(burst)
    track = Augmenter(augmentation, "utt").of_ema(Trajectories(ema, ("TT_x",), 250))
    (label,) = Augmenter(augmentation, "utt").of_labels([Interval(1.2, 1.5, "a")])
    heard = np.average(np.arange(len(audio)), weights=audio.astype(float) ** 6) / 16000
    assert (np.nanargmax(track.values) / track.rate, label.start) == pytest.approx((heard, heard), abs=0.004)
    assert (heard == pytest.approx(1.2, abs=0.01)) == (augmentation == Augmentation())


@pytest.mark.parametrize("transcripts", [["ni3 hao3", "zai4 jian4"], ["我看见桌子上有一个", "蜜蜂飞起来"]])
def test_units_cover_the_transcripts_and_leave_the_blank_free(transcripts):
    units = ctc_units(transcripts, wanted=8)
    numbers = np.concatenate([units.encode(each) for each in transcripts])
    assert numbers.min() > 1 and numbers.max() < len(units)
    assert units.decode(units.encode(transcripts[0])) == transcripts[0]


@pytest.mark.parametrize("effect", ["room", "microphone", "background", "telephone"])
def test_an_effect_changes_the_sound_but_not_its_timing_and_depends_on_the_name_alone(effect):
    first, again, other = (Augmenter(Augmentation(**{effect: True}), name).of_audio(NOISE) for name in "aab")
    assert (first.shape, first.dtype) == (NOISE.shape, np.float32)
    assert correlate(first, NOISE).argmax() == len(NOISE) - 1
    assert np.array_equal(first, again)
    assert min(np.std(first - NOISE), np.std(first - other)) > 0.005 * SPEECH_RMS


def test_a_telephone_passes_nothing_above_4_khz_not_even_the_noise():
    hertz, power = welch(Augmenter(Augmentation(telephone=True, noise=True), "a").of_audio(NOISE), 16000)
    assert power[hertz > 4200].max() < 1e-5 * power[(hertz > 500) & (hertz < 3000)].mean()
