"""The bundled corpus agrees with itself: audio, sensors, phone times, words and lexicon."""

import pytest
import soundfile

from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.table import read_table
from aaitk.io.trajectory_files import read_csv

SIZES = {"small": 0.9, "medium": 1.0, "large": 1.1}


@pytest.fixture(scope="module")
def phones(demo_corpus):
    return read_ctm(demo_corpus / "phones.ctm")


def test_it_is_small(demo_corpus):
    assert sum(path.stat().st_size for path in demo_corpus.rglob("*.*")) < 4_000_000


def test_phones_spell_the_words_and_no_text_is_said_twice(demo_corpus, phones):
    text, lexicon = read_table(demo_corpus / "text"), read_table(demo_corpus / "lexicon.txt")
    assert len(set(text.values())) == len(phones) == 90
    for name, words in text.items():
        spoken = [phone.label for phone in phones[name] if phone.label != "sil"]
        assert spoken == " ".join(lexicon[word] for word in words.split()).split()


@pytest.mark.parametrize("speaker", SIZES)
def test_lips_shut_and_sound_stops_when_the_phones_say_so(demo_corpus, phones, speaker):
    apertures, levels = {}, {}
    for path in sorted((demo_corpus / speaker).glob("*.flac")):
        audio, rate = soundfile.read(path)
        times, values, channels = read_csv(path.with_suffix(".csv"))
        assert len(audio) / rate == pytest.approx(len(times) / 100) == phones[path.stem][-1].end
        aperture = (values[:, channels.index("UL_y")] - values[:, channels.index("LL_y")]) / SIZES[speaker]
        for start, end, label in phones[path.stem]:
            middle = round(50 * (start + end))
            apertures.setdefault(label, []).append(aperture[middle])
            levels.setdefault(label, []).append(audio[160 * (middle - 1) : 160 * (middle + 1)].std())
    assert max(apertures["B"] + apertures["M"]) < 19 < 23 < min(apertures["AA"] + apertures["EH"])
    assert 10 * max(levels["sil"]) < min(levels["AA"] + levels["EH"])
