import shutil

import pytest

from aaitk.align.languages import Language
from aaitk.errors import AaitkError

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def can_be(text, said, kind="words", **options):
    """Whether some choice among the tokens' readings gives these words, or phones."""
    rests = {f"{said} "}
    for token in Language(**options).tokens([text])[0]:
        ways = [
            "".join(
                f"{word.spelling} " if kind == "words" else "".join(f"{p.label} " for p in word.phones) for word in each
            )
            for each in (*token.readings, *[()] * token.is_optional)
        ]
        rests = {rest.removeprefix(way) for rest in rests for way in ways if rest.startswith(way)}
    return "" in rests


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("300 poems", "three hundred poems"),
        ("120 or 120", "a hundred and twenty or one twenty"),
        ("1,500 3.14 5%", "one thousand five hundred three point one four five percent"),
        ("In 1905, 2005 or the 1980s.", "in nineteen oh five two thousand and five or the nineteen eighties"),
        ("the 21st, May 3", "the twenty first may third"),
        ("at 3:05 or 4:00", "at three oh five or four"),
        ("dial 911", "dial nine one one"),
        ("$1, $4.50, £2 million", "one dollar four dollars and fifty cents two million pounds"),
        ("Dr. Lee of St. Paul St.", "doctor lee of saint paul street"),
        ("R&D, e.g. this", "r and d for example this"),
        ("“Well--no…yes/no” — it’s 'fine'", "well no yes no it's fine"),
        ("so [laughs] {cough} <noise> (laughs) ((maybe so))", "so maybe so"),
        ("2. COVID-19 *sighs* in 3–4 °days° xxx", "covid nineteen in three to four days"),
        ("th— the TV—it’s—", "th- the tv it's"),
        ("th-th-think well-known blue-eyed", "th- th- think well-known blue eyed"),
    ],
)
def test_english_is_read_as_it_may_be_spoken(text, said):
    assert can_be(text, said)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("read read", "R IY D R EH D"),
        ("th- th- s- w-", "TH DH S W"),
        ("US US AJ U.S. Q.X.", "AH S Y UW EH S EY JH EY Y UW EH S K Y UW EH K S"),
        ("your and of", "Y ER AH N AH"),
        ("erm sooo café", "AH M S OW K AE F EY"),
    ],
)
def test_english_pronunciations(text, said):
    assert can_be(text, said, "phones")


def test_a_transcript_in_capitals_is_not_spelt_out():
    assert can_be("He IS", "HH IY AY EH S", "phones") and not can_be("HE IS", "HH IY AY EH S", "phones")
    assert can_be("THE US 21ST QXA", "DH AH Y UW EH S T W EH N T IY F ER S T K Y UW EH K S EY", "phones")


def test_a_cut_off_word_is_not_spelt_out_and_stress_can_stay():
    assert not can_be("s-", "EH S", "phones")
    assert can_be("above", "AH0 B AH1 V", "phones", stress=True) and not can_be("above", "AH0 B AH1 V", "phones")


def test_mandarin_has_a_word_for_each_syllable():
    assert can_be("我有2个，很长(zhang3)。wo3qu4 50%", "我 有 两 个 很 长 wo3 qu4 百 分 之 五 十", code="zh")
    assert can_be("很长（zhǎng）[笑]", "h en3 zh ang3", "phones", code="Mandarin")


@needs_espeak
@pytest.mark.parametrize(
    ("code", "text", "said"),
    [
        ("de", "Pf- Pferd, 2 Bücher", "pf pf eː ɾ t ts v aɪ b yː ç ɜ"),
        ("fr", "les amis", "l e z a m i"),
        ("ru", "В доме", "v d o mʲ i"),
        ("hi", "भारत।", "bʰ aː ɾ ə t"),
    ],
)
def test_other_languages_keep_their_own_phones(code, text, said):
    assert can_be(text, said, "phones", code=code)


def test_a_lexicon_in_the_ipa_needs_no_program(monkeypatch):
    monkeypatch.setenv("PATH", "")
    lexicon = "ma3\t0.9\t0.1\t1.0\t1.0\tm a˨˩˦\nma3\t0.5\t0.1\t1.0\t1.0\tm ɐ\nl' l\nt͡ʃa t͡ʃʰ aː\n<unk> spn\n"
    assert can_be("Ma3, ma3 <unk> l't͡ʃa", "m a˨˩˦ m ɐ l t͡ʃʰ aː", "phones", lexicon=lexicon)
    assert not Language(lexicon=lexicon).tokens(["hello"])[0][0].readings
    with pytest.raises(AaitkError, match="apt install espeak-ng"):
        Language("de")
    with pytest.raises(AaitkError, match="phone @ is not known"):
        Language(lexicon="a @")


@needs_espeak
def test_an_unknown_language_is_named():
    with pytest.raises(AaitkError, match=r"'qq'.*--voices"):
        Language("qq")
