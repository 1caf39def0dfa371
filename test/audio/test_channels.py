import numpy as np
import pytest
import soundfile
from sounds import LENGTH, not_speech, speech

from aaitk.audio import recording
from aaitk.audio.reading import Reader, choose_channel, read_audio, to_model_rate
from aaitk.errors import AaitkError

ONE, TWO, OTHERS = speech(), speech("small_002"), not_speech()
HISS = OTHERS["hiss"]


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("channel", [1, 2])
def test_the_channel_with_the_speech_is_taken_and_named(tmp_path, caplog, name, channel):
    samples = np.roll(np.c_[ONE / 30, OTHERS[name]], channel - 1, axis=1)
    soundfile.write(tmp_path / "take.wav", samples, 16000, "FLOAT")
    np.testing.assert_array_equal(read_audio(tmp_path / "take.wav"), ONE / 30)
    np.testing.assert_array_equal(to_model_rate(samples, 16000), ONE / 30)
    said = f" has 2 channels; using channel {channel}, which has the speech"
    assert caplog.messages == [f"{tmp_path / 'take.wav'}{said}", f"the audio{said}"]


@pytest.mark.parametrize("leak", [0.003 * ONE + HISS / 10, 0.01 * ONE + OTHERS["tone"]], ids=["in hiss", "in a tone"])
def test_speech_that_leaks_into_another_channel_is_not_taken(leak):
    np.testing.assert_array_equal(to_model_rate(np.c_[leak, HISS, ONE], 16000), ONE)


@pytest.mark.parametrize("other", [ONE, -ONE, 0.7 * ONE + HISS / 3, np.roll(ONE, 200)])
def test_the_same_speech_on_both_channels_needs_no_word(caplog, other):
    np.testing.assert_array_equal(to_model_rate(np.c_[ONE, other], 16000), ONE)
    assert not caplog.text


@pytest.mark.parametrize("crosstalk", [0, 0.1])
@pytest.mark.parametrize("in_turn", [False, True])
def test_two_talkers_need_a_channel(tmp_path, monkeypatch, crosstalk, in_turn):
    monkeypatch.setattr(recording, "BLOCK_VALUES", 2 * LENGTH)
    one, two = (np.r_[ONE, 0 * ONE], np.r_[0 * TWO, TWO]) if in_turn else (ONE, TWO)
    samples = np.c_[one + crosstalk * two, two + crosstalk * one]
    soundfile.write(tmp_path / "take.wav", samples, 16000, "FLOAT")
    with pytest.raises(AaitkError, match="take.wav has different speech on channels 1 and 2; .* channel="):
        read_audio(tmp_path / "take.wav")
    np.testing.assert_array_equal(read_audio(tmp_path / "take.wav", 2), samples[:, 1])


def test_speech_that_comes_late_in_a_long_recording(monkeypatch):
    monkeypatch.setattr("aaitk.audio.reading.PIECE_SAMPLES", 2 * LENGTH)
    samples = np.c_[np.tile(HISS, 6), np.r_[np.zeros(5 * LENGTH), ONE]]
    assert choose_channel([samples], "take").channel == 2


def test_a_recording_that_is_read_again_is_spoken_of_once(tmp_path, caplog):
    soundfile.write(tmp_path / "take.wav", np.c_[HISS, ONE], 22050)
    reader = Reader(tmp_path / "take.wav")
    np.testing.assert_array_equal(*(np.concatenate(list(reader.blocks())) for _ in range(2)))
    assert len(caplog.messages) == 1


def test_a_real_sync_signal_on_the_first_channel(real_data):
    samples, rate = soundfile.read(real_data / "ndi_wave" / "aomuke_000.wav")
    np.testing.assert_array_equal(to_model_rate(samples[:, ::-1], rate), to_model_rate(samples[:, 0], rate))
