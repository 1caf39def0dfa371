import numpy as np
import pytest
import soxr

from aaitk.audio.marks import copies, mark_of
from aaitk.audio.reading import read_audio

CHANGES = {
    "quieter": lambda samples: np.round(samples * 8000) / 32768,
    "trimmed": lambda samples: samples[1237:-500],
    "telephone": lambda samples: soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_copy_is_known_and_another_take_of_the_sentence_is_not(real_data, change):
    takes = [read_audio(path) for path in sorted(real_data.glob("stem_e2va/wavfiles/CXYF*11.wav"))]
    assert len(takes) > 4
    found = copies({str(n): mark_of(change(each)) for n, each in enumerate(takes)}, map(mark_of, takes[:3]))
    assert found == {"0": 0, "1": 1, "2": 2}


@pytest.mark.parametrize("samples", [0, 400, 1600, 16000])
def test_silence_and_short_sounds_are_no_copies_of_each_other(samples):
    sounds = [*np.random.default_rng(0).normal(size=(20, samples)), np.zeros(samples)]
    assert not copies(
        {str(n): mark_of(each) for n, each in enumerate(sounds[10:])}, map(mark_of, [*sounds[:10], sounds[-1]])
    )
