import pytest

from aaitk.errors import AaitkError
from aaitk.io.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_byte_order_mark_gives_the_encoding(tmp_path, encoding, newline):
    (tmp_path / "a").write_text("\ufeffø\t妈\nb\n", encoding, newline=newline)
    assert read_text(tmp_path / "a") == "ø\t妈\nb\n"


@pytest.mark.parametrize("data", ["ø".encode("latin-1"), "妈".encode("gbk"), "ab".encode("utf-16")[:-1]])
def test_no_other_encoding_is_guessed(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(AaitkError, match="a is not UTF-8 text; save it as UTF-8"):
        read_text(tmp_path / "a")
