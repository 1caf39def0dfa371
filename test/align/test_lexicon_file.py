import pytest

from aaitk.align.lexicon_file import parse_pronunciations
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError

ENTRIES = {"my": ["M", "AY"], "word": ["W", "ER", "D"], "a": ["AH"], "the": ["DH", "AH"]}


def parse_entries(text):
    return {word: ways[0] for word, ways in parse_pronunciations(text).items()}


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


@pytest.mark.parametrize(
    "text", ["one\tunita unitb\ntwo\tunita unitc\nthree\tunitc", "the\td schwa\nday\td e\nsay\ts e\nso\ts o"]
)
def test_a_long_phone_name_does_not_make_a_heading(text):
    assert parse_entries(text) == {word: phones for word, *phones in map(str.split, text.split("\n"))}


@pytest.mark.parametrize("separator", ["\t", " "])
def test_the_likeliest_pronunciation_is_used(separator):
    rows = ["boy|0.02|0.1|1.0|1.0|B", "boy|0.99|0.1|1.0|1.0|B OY", "a|1|0.1|1|1|AH", "a|1.0|0.2|1|1|EY"]
    assert parse_entries("\n".join(rows).replace("|", separator)) == {"boy": ["B", "OY"], "a": ["AH"]}


@pytest.mark.parametrize("line", ["cat\t1.0   0.4   1.2   0.8 k\ta\tt", "cat k\ta t", "cat\tk a\tt", "cat 1.0\tk a t"])
def test_spaces_and_tabs_may_be_mixed(line):
    assert parse_entries(f"{line}\ndog\td o g") == {"cat": ["k", "a", "t"], "dog": ["d", "o", "g"]}


@pytest.mark.parametrize(
    "text",
    [
        "uno\t1 n O\nrare\t1e-05\tr a\nci\tk i",
        "uno 1 n O\nrare r a\nci k i",
        "uno 1 1 n O\nrare 1E-05 r a\nci 1 k i",
        "uno\t1\t1 n O\nrare\tr a\nci\tk i",
    ],
)
def test_a_phone_spelt_1_is_told_from_a_probability(text):
    assert parse_entries(text) == {"uno": ["1", "n", "O"], "rare": ["r", "a"], "ci": ["k", "i"]}


def test_a_probability_alone_is_no_pronunciation():
    assert parse_entries("a\t1.0\tAH\nb\t0.5\t\nc\t1.0\t1") == {"a": ["AH"], "c": ["1"]}
