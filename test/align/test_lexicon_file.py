import pytest

from aaitk.align.lexicon_file import parse_entries
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError

ENTRIES = {"my": ["M", "AY"], "word": ["W", "ER", "D"], "a": ["AH"], "the": ["DH", "AH"]}


@pytest.mark.parametrize("heading", ["", "word|phones\n", "My lexicon|\n|\n# Saved today\nWord|Pronunciation\n"])
@pytest.mark.parametrize("form", ["{}|{}", '"{}"|"{}"', "{}| {}|", "{}|1.0|{}"])
@pytest.mark.parametrize("separator", "\t;,")
def test_a_spreadsheet_gives_the_same_entries(heading, form, separator, tmp_path):
    rows = "\r\n".join(form.format(word.title(), " ".join(phones)) for word, phones in ENTRIES.items())
    text = (heading + rows).replace("|", separator)
    assert parse_entries(text) == ENTRIES
    (tmp_path / "utt2spk").touch()
    (tmp_path / "lexicon.txt").write_text(text)
    assert parse_entries(DataDir.load(tmp_path).lexicon) == ENTRIES


@pytest.mark.parametrize(
    "text", ["<noise> NOISE\na AH\nb B IY", "seven SEVEN\na AH\nb B IY", "床 chuang\n双 shuang", 'a\t"a\nb\tb "i']
)
def test_unusual_first_entries_are_no_heading(text):
    assert parse_entries(text) == {word: phones for word, *phones in map(str.split, text.split("\n"))}


@pytest.mark.parametrize("line", ["DH AH\tthe", "the\tDH AH\tchecked", "new york\tN UW Y AO R K"])
def test_other_columns_are_refused(line):
    with pytest.raises(AaitkError, match="line 2 has columns"):
        parse_entries(f"a\tAH\n{line}")


@pytest.mark.parametrize(("heading", "word"), [("word IPA", "word"), ("My word list", "my"), ("词 拼音", "词")])
def test_a_heading_of_short_words_hides_no_entry(heading, word):
    assert parse_entries(f"{heading}\n{word} w ɜː\na ə") == {word: ["w", "ɜː"], "a": ["ə"]}


@pytest.mark.parametrize("text", ["行 xing\n行 hang\n好 hao", "i aɪ\ni i\nb b i"])
def test_the_first_of_two_pronunciations_is_no_heading(text):
    word, phone = text.split()[:2]
    assert parse_entries(text)[word] == [phone]
