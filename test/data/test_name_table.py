import pytest

from aaitk.data.name_table import TALKER, TRANSCRIPT, read_by_name
from aaitk.errors import AaitkError


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, *names, headings=TRANSCRIPT):
        (tmp_path / "table").write_bytes(text.encode())
        return read_by_name(tmp_path / "table", {name: [f"{name}.wav"] for name in names}, headings)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "0023 yes, no\nmá_2\t妈\n",
        "\ufeff23 May\r\n\r\nfile;text\r\n23;yes, no;\r\n;;\r\nMÁ 2;妈\r\n",
        '# one\n# two\n"0023.WAV","yes, no"\nma\u0301 2.wav,妈\n',
        '"0023" "yes, no"\n"má 2" "妈"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text, "0023", "má 2") == {"0023": "yes, no", "má 2": "妈"}


def test_a_name_may_have_another_audio_ending_or_windows_slashes(read):
    assert read("a.M4A,anna\nS1\\b.wav,bob\nc.2,cy\n", "a", "S1/b", "c") == {"a": "anna", "S1/b": "bob"}
    assert read("a.wav,anna\na.m4a,bob\n", "a") == {"a": "anna"}


def test_no_recording_takes_the_row_of_another(read):
    assert read("take 2,anna\ntake,bob\n", "take") == {"take": "bob"}
    assert read("S she\ns see\n", "s") == {"s": "see"}
    assert read("s see\n", "s", "S") == {"s": "see"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,a\n", "line 1: 1 may be 001 or 01"),
        ("01,yes, no\n", "line 1: a ',' may be part of the value"),
        ("01,yes,no\n001,yes\n", "line 1: a ',' may be part of the value"),
        ("file;text\n01;yes;no\n", "line 2: a ';' may be part of the value"),
        ("file,text,notes\n01,yes, no\n", "line 2: a ',' may be part of the value"),
        ('01,"a\nb"\n', "line 1: a quoted text does not end"),
        ("01 a\n01.wav b\n", "line 2: 01 is listed as both"),
    ],
)
def test_a_doubtful_row_is_refused(read, text, message):
    with pytest.raises(AaitkError, match=f"table, {message}"):
        read(text, "01", "001")


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    "text",
    [
        "0002|anna|F\n0001|bob|\n",
        "file|talker|notes\n0009|cy|\n0002|anna|0001\n0001|bob\n",
        "Session 3||\nFile name|Age|Speaker ID\n0002|34|anna\n0001|2|bob\n",
        "file|talker|notes\n0002| anna |new\n0001| bob| old\n",
        "talker|file\nanna|0002\nbob|0001\n",
        "Sprecher|Datei\nanna|0002\nbob|0001\n",
        '""|"file"|"talker"\n"1"|"0002"|"anna"\n"2"|"0001"|"bob"\n',  # R's row names
        "|file|talker\n1|2|anna\n2|1|bob\n",
        "|0002|anna\n|0001||bob\n",
    ],
)
def test_columns_may_be_added_or_swapped(read, text, separator):
    assert read(text.replace("|", separator), "0001", "0002", headings=TALKER) == {"0002": "anna", "0001": "bob"}


def test_spaces_make_columns_only_under_a_header_that_fits(read):
    assert read("talker file sex\nanna a F\nbob b M\n", "a", "b", headings=TALKER) == {"a": "anna", "b": "bob"}
    assert read("file name text\na the cat\n", "a") == read("file text\na the cat\n", "a") == {"a": "the cat"}
    assert read("a the b\n", "b") == {}


def test_a_third_word_never_joins_a_talkers_name_unasked(read):
    with pytest.raises(AaitkError, match="line 2: 'F' may be part of the talker's name"):
        read("a anna\nb anna F\n", "a", "b", headings=TALKER)
    for text in ('a "Anna Lee"\n', "a\tAnna Lee\n", "a,Anna Lee\n"):
        assert read(text, "a", headings=TALKER) == {"a": "Anna Lee"}


def test_an_empty_value_is_not_filled_from_another_column(read):
    assert read("file,text,notes\na,,checked\n", "a") == {"a": ""}
    assert read("a\t\tchecked\nb\tyes\tchecked\n", "a", "b") == {"a": "", "b": "yes"}


def test_of_several_unknown_columns_none_is_guessed(read):
    with pytest.raises(AaitkError, match="more than two columns; head the one to be used `text`"):
        read("file,seconds,said\na,1.5,yes\n", "a")


def test_a_word_of_a_text_is_not_taken_for_a_recording(read):
    assert read("cat a cat\nother a dog, cat\n", "cat") == {"cat": "a cat"}
    assert read("a\tcat\nb\tdog\n", "a", "cat", "dog") == {"a": "cat"}
