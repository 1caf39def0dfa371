import pytest

from aaitk.errors import AaitkError
from aaitk.io.delimited import read_by_name


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, *names):
        (tmp_path / "table").write_bytes(text.encode())
        return read_by_name(tmp_path / "table", {name: [f"{name}.wav"] for name in names})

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


def test_no_recording_takes_the_row_of_another(read):
    assert read("take 2,anna\ntake,bob\n", "take") == {"take": "bob"}
    assert read("S she\ns see\n", "s") == {"s": "see"}
    assert read("s see\n", "s", "S") == {"s": "see"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,a\n", "line 1: 1 may be 001 or 01"),
        ("01\ta\tchecked\n", "line 1: more than a name"),
        ('01,"a\nb"\n', "line 1: a quoted text does not end"),
        ("01 a\n01.wav b\n", "line 2: 01 is listed as both"),
    ],
)
def test_a_doubtful_row_is_refused(read, text, message):
    with pytest.raises(AaitkError, match=f"table, {message}"):
        read(text, "01", "001")
