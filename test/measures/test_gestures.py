import pytest

from aaitk.errors import AaitkError
from aaitk.measures.gestures import alphabet_of, gestures_by_place, parse_gestures


@pytest.mark.parametrize(
    ("alphabet", "labels", "signals"),
    [
        ("arpabet", "B N NG Y HH AA1 sil", "LA TT_y TD_y TB_y - - -"),
        ("arpabet", "dh y ng ih iy @", "TT_y TB_y TD_y - - -"),
        ("arpabet", "P N K", "LA TT_y TD_y"),
        ("pinyin", "x h q zh b ao3 iang1", "TB_y TD_y TB_y TT_y LA - -"),
        ("ipa", "x h q ç t͡ʃ pʰ n̩ y ə", "TD_y - TD_y TB_y TT_y LA TT_y - -"),
        ("ipa", "tʃʲ t̪ tsː bʰ ɭʲ ɑ̃ aɪ yː ʔ sp spn", "TT_y TT_y TT_y LA TT_y - - - - - -"),
        ("ipa", "ᵐb ŋɡ k͡p cç tɬ ɗ kʼ kh tt ǃ a˥˩", "LA TD_y LA TB_y TT_y TT_y TD_y TD_y TT_y TT_y -"),
        ("sampa", "N T C k_h m: y @ aI table", "TD_y TT_y TB_y TD_y LA - - - -"),
    ],
)
def test_consonants_get_the_gesture_of_their_place(alphabet, labels, signals):
    assert alphabet_of(labels.split()) == alphabet
    found = gestures_by_place(labels.split(), alphabet)
    assert [found[label].signal if label in found else "-" for label in labels.split()] == signals.split()


def test_one_recording_of_another_language_keeps_its_own_alphabet():
    assert alphabet_of(["x", "i4", "ao3", "iang1"], "arpabet") == "pinyin"
    assert alphabet_of(["x", "a", "aw"], "ipa") == "ipa"


def test_rules_as_people_type_them():
    found = parse_gestures(["p, b = LA : MIN", "n=,a:=TT_y:max"])
    assert {label: str(*each) for label, each in found.items()} == {
        "p": "LA:min",
        "b": "LA:min",
        "n=": "TT_y:max",
        "a:": "TT_y:max",
    }
    for rules in (["p=LA"], ["LA:min"], ["=LA:min"]):
        with pytest.raises(AaitkError):
            parse_gestures(rules)
