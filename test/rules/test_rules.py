import re
import unicodedata

import numpy as np
import pytest

from aaitk.align.lexicon import Lexicon, english_beginning
from aaitk.align.mandarin import _syllables
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.rules.movements import EDGE_PULL, LEAST_WEIGHT, articulate
from aaitk.rules.table import BUILT_IN, Rules

RULES = Rules.load()


def spoken(phones, alphabet="ipa", each=0.12):
    labels = [Interval(n * each, (n + 1) * each, phone) for n, phone in enumerate(phones.split())]
    track = articulate(RULES, alphabet, labels, labels[-1].end)
    return dict(zip(track.channels, track.values.T, strict=True))


def test_every_english_and_mandarin_phone_has_a_rule():
    assert RULES.alphabet_of({phone for word in english_beginning("") for phone in word}) == "arpabet"
    finals = {phone for syllable in _syllables().values() for phone in (*syllable[:-1], f"{syllable[-1]}3")}
    assert RULES.alphabet_of(finals) == "pinyin"


@pytest.mark.parametrize(
    ("labels", "alphabet"),
    [
        ("sil DH AH0 K AE1 T", "arpabet"),
        ("sp dh ax k ae t", "arpabet"),
        ("m ao1 x i4", "pinyin"),
        ("ˈʃ t ʁ aː s ə t͡s ç n̩ aɪ̯ a˥˩ ɛ̃ tʲ", "ipa"),
    ],
)
def test_the_alphabet_is_told_from_the_labels(labels, alphabet):
    assert RULES.alphabet_of(labels.split()) == alphabet


@pytest.mark.parametrize(
    ("labels", "named"),
    [("S t R a: s @", "'@'"), ("aa ae ah ao aw ay b d dh eh er ey f g hh tcl", "'tcl' in arpabet")],
)
def test_a_phone_without_a_rule_is_named(labels, named):
    with pytest.raises(AaitkError, match=f"no .*{named}"):
        RULES.alphabet_of(labels.split())


def test_one_word_moves_alike_in_three_alphabets():
    ways = spoken("M IY1 S", "arpabet"), spoken("m i3 s", "pinyin"), spoken("m ˈiː s")
    assert set(ways[0]) == {f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL", "LI") for axis in "xy"}
    for other in ways[1:]:
        np.testing.assert_equal(other, ways[0])


@pytest.mark.parametrize(
    ("consonant", "channel"), [("b", "LL_y"), ("d", "TT_y"), ("g", "TD_y"), ("s", "LI_y"), ("ð", "TT_y")]
)
def test_a_consonant_raises_its_articulator_most_at_its_middle(consonant, channel):
    values = spoken(f"a a {consonant} a a")[channel][18:43]
    assert 18 + values.argmax() == 30
    assert np.ptp(values) > 6


def test_english_l_is_dark_only_where_no_vowel_follows():
    onset, coda = spoken("AH0 L AH0", "arpabet"), spoken("AH0 L P", "arpabet")
    assert onset["TT_y"][18] > spoken("AH0 AH0 AH0", "arpabet")["TT_y"][18] + 5
    assert onset["TD_x"][18] > coda["TD_x"][18] + 2


def test_vowels_lie_as_on_the_vowel_chart():
    i, a, u = ({name: values[18] for name, values in spoken(f"{vowel} " * 3).items()} for vowel in "iɑu")
    assert i["TB_x"] > u["TB_x"] + 5
    assert min(i["TD_y"], u["TD_y"]) > a["TD_y"] + 5
    assert u["UL_x"] > i["UL_x"] + 3


def test_the_tongue_follows_the_vowels_through_a_lip_closure():
    assert spoken("i b i")["TB_y"][18] > spoken("ɑ b ɑ")["TB_y"][18] + 10


def test_a_long_vowel_reaches_its_target():
    reached = (1 + EDGE_PULL) / (1 + EDGE_PULL + LEAST_WEIGHT)
    expected = RULES.sensors[:, 0] + RULES.sensors[:, 1:] @ (reached * RULES.sounds["i"].targets)
    np.testing.assert_allclose([each[200] for each in spoken("i", each=4).values()], expected, atol=0.01)


def test_time_without_a_label_is_silence():
    phones = [Interval(0, 0.3, "sp"), Interval(0.3, 0.5, "a"), Interval(0.5, 0.7, ""), Interval(0.7, 1, "sil")]
    np.testing.assert_equal(articulate(RULES, "ipa", phones, 1).values, articulate(RULES, "ipa", phones[1:2], 1).values)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("5(8) ", "5,5(8) ", "the row of p b m"),
        ("stiffness:", "stifness:", "lacks 'stiffness'"),
        ("round: 1.39", "rund: 1.39", "UL_x follows rund"),
        ("sounds:", "sounds", "line"),
        ("speed: 3.6", "speed: 3,6", "'3,6' has a comma"),
        ("speed: 3.6", "speed: nan", "speed needs a number"),
        ("  e:  ", "  i:  ", "'i' is given twice"),
        ("  e:  ", "  e i:  ", "i is in two rows"),
        ("  TT_x: {", "  TTx: {", "TTx needs two rows"),
        ("  TB_x: {", "  TT_x: {", "'TT_x' is given twice"),
    ],
)
def test_a_slip_in_a_copy_of_the_rules_gets_one_line(tmp_path, old, new, said):
    path = tmp_path / "mine.yaml"
    path.write_text(BUILT_IN.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(AaitkError, match=f"^{re.escape(str(path))}.*{said}.*$"):
        Rules.load(path)


def test_rules_saved_with_separate_accents_spell_the_same(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(unicodedata.normalize("NFD", BUILT_IN.read_text("utf-8")), "utf-8")
    assert Rules.load(path).spell("ê1", "pinyin") == RULES.spell("ê1", "pinyin") == ["ɛ"]


def test_unknown_english_words_are_guessed_from_known_ones():
    lexicon = Lexicon("english", "tomato T AH M AA T OW").with_guesses(["Wingfold's tomato", "(so) it", "r2d2"])
    assert list(map(" ".join, lexicon.pronounce("wingfold's tomato"))) == ["W IH NG F OW L D Z", "T AH M AA T OW"]
    with pytest.raises(AaitkError, match="lacks '2'"):
        lexicon.pronounce("r2d2")
