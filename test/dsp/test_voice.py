import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.signal import istft, lfilter, stft
from sounds import CORPUS, LENGTH, not_speech, speech, through_rate

from aaitk.audio.reading import read_audio
from aaitk.dsp.voice import Flaw, find_flaw, holds_speech, is_narrow_band

OTHERS = not_speech()


@pytest.mark.parametrize("name", OTHERS)
def test_what_is_not_speech_alone_does_not_hide_speech_that_follows(name):
    assert not holds_speech(OTHERS[name])
    assert holds_speech(np.concatenate([OTHERS[name], OTHERS[name], 0.01 * speech(), OTHERS[name]]))


def test_speech_in_noise_and_a_whisper():
    rng, voice = np.random.default_rng(0), speech()
    assert holds_speech(voice + rng.normal(0, voice.std() / 2, LENGTH))
    envelope = np.sqrt(np.abs(uniform_filter1d(np.abs(stft(voice, nperseg=128)[2]) ** 2, 3, axis=0)))
    assert holds_speech(istft(envelope * np.exp(2j * np.pi * rng.random(envelope.shape)), nperseg=128)[1])


@pytest.mark.parametrize("formants", [(700, 1200, 2600), (300, 700, 2400), (280, 2400, 3000)])
@pytest.mark.parametrize("pitch", [100, 220])
def test_a_sustained_vowel_is_speech(pitch, formants):
    wander = lfilter([0.05], [1, -0.9988], np.random.default_rng(0).normal(0, 0.01, LENGTH))  # 1% of the pitch
    vowel = lfilter([1], [1, -0.95], np.diff(np.cumsum(pitch * (1 + wander)) / 16000 % 1))
    for formant in formants:
        vowel = lfilter([1], [1, -1.96 * np.cos(2 * np.pi * formant / 16000), 0.98**2], vowel)
    assert holds_speech(vowel)


def test_real_vowels_are_speech(real_data):
    flaws = {path.stem: find_flaw(read_audio(path)) for path in real_data.glob("vowels/*.flac")}
    assert len(flaws) > 20 and not [name for name, flaw in flaws.items() if flaw == Flaw.NO_SPEECH]


def test_the_demo_corpus_is_wide_band_speech():
    for path in sorted(CORPUS.glob("*/*.flac")):
        samples = read_audio(path)
        assert holds_speech(samples) and not is_narrow_band(samples), path


def test_real_speech_and_its_narrow_band_copy(real_data):
    paths = [
        *sorted(real_data.glob("stem_e2va/wavfiles/*"))[::20],
        *sorted(real_data.glob("librispeech/**/*.flac"))[::30],
    ]
    assert len(paths) > 20
    for path in paths:
        samples = read_audio(path)
        assert holds_speech(samples) and not is_narrow_band(samples), path
        assert is_narrow_band(through_rate(samples, 8000)), path


@pytest.mark.parametrize("rate", [8000, 11025])
@pytest.mark.parametrize("hiss", [0, 0.003])
def test_narrow_band_speech_stored_at_16_khz(rate, hiss):
    narrow = through_rate(speech(), rate)
    narrow += np.random.default_rng(0).normal(0, hiss * narrow.std(), len(narrow))
    assert holds_speech(narrow) and is_narrow_band(np.round(narrow * 2**15) / 2**15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [0, 1, 1023, 1024, 3583, 3584, 5000])
def test_short_silence(length):
    silence = np.zeros(length, np.float32)
    assert not holds_speech(silence) and not is_narrow_band(silence)
