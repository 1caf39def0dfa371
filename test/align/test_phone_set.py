import logging

import pytest

from aaitk.align.phone_set import PhoneSet
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval

PHONES = PhoneSet(["a1", "b"])
FRAMES = 98  # of one second of audio


@pytest.mark.parametrize("silence", ["", " ", "sil", "sp", "spn", "SIL"])
def test_every_spelling_of_silence_is_silence(silence):
    labels = [Interval(0, 0.5, silence), Interval(0.5, 1, "a1")]
    phone_set = PhoneSet.from_labels([labels])
    assert phone_set.phones == ["sil", "a1"]
    assert phone_set.frame_ids(labels, FRAMES).tolist() == 50 * [0] + 48 * [1]


def test_times_are_read_at_frame_centres():
    # Frames 1 and 2 are centred at 22.5 and 32.5 ms.
    assert PHONES.frame_ids([Interval(0.022, 0.033, "b")], 5).tolist() == [0, 2, 2, 0, 0]


def test_times_on_kaldis_grid_count_frames():
    assert PHONES.frame_ids([Interval(0.02, 0.03, "b"), Interval(0.03, 0.05, "a1")], 5).tolist() == [0, 0, 2, 1, 1]


def test_a_repeated_phone_is_two_runs_and_a_pause_one():
    labels = [Interval(0, 0.1, ""), Interval(0.1, 0.2, "sp"), Interval(0.2, 0.5, "b"), Interval(0.5, 1, "b")]
    assert [values.tolist() for values in PHONES.frame_runs(labels, FRAMES)] == [[0, 2, 2], [20, 30, 48]]


@pytest.mark.parametrize("end", [0.98, 1.02])
def test_a_tier_may_miss_the_end_by_20_ms(end):
    ids = PHONES.frame_ids([Interval(0, 0.5, ""), Interval(0.5, end, "b")], FRAMES)
    assert ids.tolist() == 50 * [0] + 48 * [2]


@pytest.mark.parametrize(("end", "last"), [(0.9, "b"), (1.1, "b"), (0.6, "sil"), (2, "sil")])
def test_labels_of_another_length_are_refused(end, last):
    with pytest.raises(AaitkError, match=f"labels end at {end:.2f} s"):
        PHONES.frame_ids([Interval(0, 0.2, ""), Interval(0.2, 0.5, "b"), Interval(0.5, end, last)], FRAMES)


@pytest.mark.parametrize(
    ("unseen", "stand_in"),
    [
        ("ang2", "ang4"),
        ("e3", "e"),
        ("AH", "AH0"),
        ("ah", "AH0"),
        ("p", "b"),
        ("iang1", "ang4"),
        ("vn2", "an2"),
        ("???", "sil"),
    ],
)
def test_an_unseen_phone_backs_off_and_is_reported_once(unseen, stand_in, caplog):
    phone_set = PhoneSet(["an2", "ang4", "ang1", "e1", "e", "AH0", "m", "b", "n"])
    with caplog.at_level(logging.INFO, "aaitk"):
        for _ in range(2):
            assert phone_set.phones[phone_set.frame_ids([Interval(0, 1, unseen)], FRAMES)[0]] == stand_in
    assert caplog.messages == [f"The phone {unseen} was not seen in training; {stand_in} stands in for it"]


def test_the_commonest_tone_is_the_stand_in():
    phone_set = PhoneSet.from_labels([[Interval(0, 1, label) for label in ("a1", "a4", "a4")]])
    assert phone_set.stand_in("a2") == "a4"


def test_another_alphabet_is_refused():
    with pytest.raises(AaitkError, match="phone alphabet"):
        PHONES.ids(["ʃ", "ɪ", "b"])


def test_a_phone_is_one_however_its_accent_is_stored():
    joined, apart = "\u00e3", "a\u0303"
    assert PhoneSet.from_labels([[Interval(0, 1, joined), Interval(1, 2, apart)]]).phones == ["sil", joined]
    for stored in (joined, apart):
        assert PhoneSet(["a", stored]).ids([joined, apart]).tolist() == [2, 2]
