import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.errors import AaitkError
from aaitk.features.level import SPEECH_RMS, normalise_level, speech_frames


def tone(seconds, amplitude=0.3):
    return (amplitude * np.sin(2 * np.pi * 200 * np.arange(round(16000 * seconds)) / 16000)).astype(np.float32)


def silence(seconds):
    return tone(seconds, 0)


@given(amplitude=st.floats(1e-3, 1), offset=st.floats(-0.5, 0.5), quiet_s=st.integers(0, 20))
def test_any_level_offset_and_padding_end_at_the_standard_level(amplitude, offset, quiet_s):
    levelled = normalise_level(np.concatenate([tone(1, amplitude), silence(quiet_s)]) + offset)
    assert np.sqrt(np.mean(levelled[:16000] ** 2)) == pytest.approx(SPEECH_RMS, rel=0.02)


def test_a_closure_is_speech_and_a_pause_is_not():
    speech = speech_frames(np.concatenate([silence(1), tone(1), silence(0.1), tone(0.9), silence(1), tone(1)]))
    assert speech[100:298].all() and speech[400:].all()
    assert not speech[:98].any() and not speech[300:398].any()


@pytest.mark.parametrize("snr_db", [15, 20, 25])
def test_steady_background_noise_is_not_speech(snr_db):
    noise = np.random.default_rng(0).normal(0, tone(1).std() * 10 ** (-snr_db / 20), 7 * 16000)
    speech = speech_frames(np.concatenate([silence(3), tone(1), silence(3)]) + noise)
    assert speech[300:398].all() and speech.sum() <= 102


def test_a_click_does_not_set_the_level():
    waveform = np.concatenate([silence(1), tone(1, 0.003)])
    waveform[4000:4200] = np.resize([1, -1], 200)
    assert normalise_level(waveform)[16000:].std() == pytest.approx(SPEECH_RMS, rel=0.02)


@pytest.mark.parametrize("offset", [0, 0.1])
def test_digital_silence_holds_no_speech_and_stays_silent(offset):
    assert not speech_frames(silence(1) + offset).any()
    np.testing.assert_allclose(normalise_level(silence(1) + offset), 0, atol=1e-6)


def test_one_frame_is_the_least():
    assert speech_frames(tone(0.025)).tolist() == [True]
    with pytest.raises(AaitkError, match="24 ms, less than one 25 ms frame"):
        normalise_level(tone(0.025)[:-1])
