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
