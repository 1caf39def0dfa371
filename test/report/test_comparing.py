from dataclasses import replace

import numpy as np
import pytest
from scenes import moving_scene, worded

from aaitk.audio.reading import read_audio
from aaitk.report.comparing import compared, equal_pairs, match, warping_path


def test_the_warping_path_is_the_cheapest():
    distances = np.random.default_rng(0).random((9, 12))
    totals = np.pad(np.zeros((1, 1)), ((0, 9), (0, 12)), constant_values=np.inf)
    for i, j in np.ndindex(9, 12):
        totals[i + 1, j + 1] = distances[i, j] + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    assert distances[tuple(warping_path(distances).T)].sum() == pytest.approx(totals[-1, -1])


@pytest.mark.parametrize(
    ("first", "second", "places"),
    [
        ("abcXabcd", "abcdabcY", [0, 1, 2, 4, 5, 6]),
        ("istdatc", "ist", [0, 1, 2]),
        ("tcstd", "td", [3, 4]),
        ("a", "b", []),
    ],
)
def test_repeated_words_are_paired_in_their_own_company(first, second, places):
    assert [own for own, _ in equal_pairs(list(first), list(second))] == places


def test_every_shared_word_is_paired_whatever_is_left_out_and_however_long_the_pauses():
    rng = np.random.default_rng(0)
    for _ in range(20):
        said = [[rng.choice([f"w{n}", "_"], p=[0.9, 0.1]) for n in range(30)] for _ in range(2)]
        edges = [rng.uniform(0.01, 0.3, 31).cumsum() for _ in range(2)]
        found = match(*(worded(moving_scene(seconds=9), " ".join(w), e) for w, e in zip(said, edges, strict=True)))
        shared = [n for n in range(30) if said[0][n] == said[1][n] != "_"]
        own, theirs = ((each[:-1] + np.diff(each) / 4)[shared] for each in edges)
        assert not found.doubt and np.interp(own, *found.knots.T) == pytest.approx(theirs)


def test_two_voices_with_unequal_pauses_are_matched_by_sound_and_other_sentences_are_not(real_data):
    def read(name, pause_s=0):
        """With a pause half way; and the middles of the vowels of "Don't ask ... rag like that"."""
        audio, text = read_audio(real_data / f"timit/{name}.flac"), (real_data / f"timit/{name}.ref").read_text()
        phones = [line.split() for line in text.splitlines()]
        pause = float(phones[len(phones) // 2][1])
        times = np.array([(float(a) + float(b)) / 2 for a, b, label in phones if label in ("OW", "AE", "AA")])
        audio = np.insert(audio, round(16000 * pause), np.zeros(16000 * pause_s))
        return moving_scene(audio=audio), (times + pause_s * (times > pause))[[0, 1, -2, -1]]

    (first, own), (second, theirs) = read("dr1-fvmh0_sa2"), read("dr1-mcpm0_sa2", pause_s=3)
    found = match(first, second)
    assert found[1:] == ("sound", "") and np.interp(own, *found.knots.T) == pytest.approx(theirs, abs=0.06)
    assert "same words" in match(first, read("dr1-fvmh0_sa1")[0]).doubt
    assert "s of speech" in match(first, replace(second, audio=np.tile(second.audio, 5))).doubt


def test_a_second_recording_is_shifted_only_from_another_mouth():
    first = moving_scene()
    near, far = (replace(first, predicted=first.predicted + mm) for mm in (8, 50))
    np.testing.assert_allclose(compared(first, near).other.predicted, near.predicted)
    np.testing.assert_allclose(compared(first, far).other.predicted, first.predicted, atol=1e-3)
    np.testing.assert_allclose(compared(first, far, one_mouth=True).other.predicted, far.predicted)
