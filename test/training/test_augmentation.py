import numpy as np
import pytest

from aaitk.config.system import Variation
from aaitk.io.interval import Interval
from aaitk.io.trajectories import Trajectories
from aaitk.training.augmentation import Alteration
from aaitk.training.units import Units


@pytest.mark.parametrize("variation", [Variation(), Variation(speed=0.9, noise=True), Variation(speed=1.1)], ids=str)
def test_audio_ema_and_labels_stay_in_step(variation):
    times, ema = np.arange(32000) / 16000, np.zeros((500, 1), np.float32)
    burst = (np.sin(2 * np.pi * 500 * times) * np.exp(-(((times - 1.2) / 0.02) ** 2))).astype(np.float32)
    ema[300] = 1
    audio = Alteration(variation, "utt").of_audio(burst)
    track = Alteration(variation, "utt").of_ema(Trajectories(ema, ("TT_x",), 250))
    (label,) = Alteration(variation, "utt").of_labels([Interval(1.2, 1.5, "a")])
    heard = np.average(np.arange(len(audio)), weights=audio.astype(float) ** 6) / 16000
    assert (np.nanargmax(track.values) / track.rate, label.start) == pytest.approx((heard, heard), abs=0.004)
    assert (heard == pytest.approx(1.2, abs=0.01)) == (variation == Variation())


@pytest.mark.parametrize("transcripts", [["ni3 hao3", "zai4 jian4"], ["我看见桌子上有一个", "蜜蜂飞起来"]])
def test_units_cover_the_transcripts_and_leave_the_blank_free(transcripts):
    units = Units(transcripts, wanted=8)
    numbers = np.concatenate([units.encode(each) for each in transcripts])
    assert numbers.min() > 1 and numbers.max() < len(units)
    assert units.processor.decode(units.encode(transcripts[0]).tolist()) == transcripts[0]
