import numpy as np
import pytest
from scipy.signal import welch
from sounds import speech

from aaitk.config.system import Augmentation
from aaitk.dsp.clock import frame_count
from aaitk.features.spectrum import frame_view
from aaitk.training.augmentation import Augmenter
from aaitk.training.excerpts import SILENT, excerpts, following

HERTZ = np.array([400, 900, 1500, 2200])


def tone_syllables():
    """Each begins abruptly after 80 ms of silence, and has a frequency of its own. Also each frame's frequency."""
    times = np.arange(3200) / 16000
    syllables = [np.pad(np.sin(2 * np.pi * each * times) * np.hanning(4000)[800:], (1280, 0)) for each in HERTZ]
    return np.tile(np.concatenate(syllables), 20).astype(np.float32), np.tile(HERTZ.repeat(28), 20)


@pytest.mark.parametrize("seed", range(3))
def test_each_frame_has_the_target_of_the_sound_that_it_holds(seed):
    waveform, hertz = tone_syllables()
    for samples, sources in excerpts(waveform, np.random.default_rng(seed)):
        spectra = np.abs(np.fft.rfft(frame_view(samples) * np.hanning(400)))
        loud = spectra.max(axis=1) > 0.5 * spectra.max()
        np.testing.assert_allclose(40 * spectra.argmax(axis=1)[loud], hertz[sources[loud]], rtol=0.1)
        targets = following(hertz[:, None].astype(np.float32), sources)[:, 0]
        assert np.array_equal(np.isnan(targets), sources == SILENT)
        assert 0.9 < np.nanmedian((targets[loud] - 1250) / (hertz[sources[loud]] - 1250)) < 1.3


def test_there_are_words_held_vowels_and_repeated_syllables():
    cut = (sources[sources != SILENT] for _, sources in excerpts(tone_syllables()[0], np.random.default_rng(1)))
    assert {"vowel" if not np.ptp(own) else "word" if np.diff(own).min() == 1 else "train" for own in cut} == {
        "vowel",
        "word",
        "train",
    }


def test_a_held_vowel_keeps_its_spectrum():
    waveform = np.tile(speech(), 20)
    likeness = [
        np.corrcoef([np.log(welch(each, nperseg=64)[1][1:14]) for each in (samples, waveform[160 * own[0] :][:400])])[
            0, 1
        ]
        for samples, sources in excerpts(waveform, np.random.default_rng(0))
        if not np.ptp(own := sources[sources != SILENT])
    ]
    assert len(likeness) > 3 and min(likeness) > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [500, 1000, 16000])
@pytest.mark.parametrize("level", [0, 0.1])
def test_a_recording_with_no_vowel_still_gives_an_excerpt(length, level):
    waveform = level * np.random.default_rng(0).standard_normal(length, np.float32)
    (excerpt,) = Augmenter(Augmentation(excerpts=True, speed=1.1, room=True, noise=True), "a").recordings(waveform)
    assert np.isfinite(excerpt.waveform).all() and frame_count(len(excerpt.waveform)) == len(excerpt.sources)
    assert following(np.ones((length // 160, 2), np.float32), excerpt.sources).shape == (len(excerpt.sources), 2)
