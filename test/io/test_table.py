import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.errors import AaitkError
from aaitk.io.table import read_table, write_table

WORDS = st.text("aBz019-_é说𠀀", min_size=1, max_size=5)


@given(st.dictionaries(WORDS, st.lists(WORDS, max_size=3).map(" ".join)))
def test_tables_come_back_and_are_in_the_order_of_sort(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "table"
    write_table(path, table)
    assert read_table(path) == table
    subprocess.run(["sort", "-c", path], env={**os.environ, "LC_ALL": "C"}, check=True)


def test_a_table_saved_on_windows(tmp_path):
    (tmp_path / "text").write_bytes("\ufeffb\ttwo  words \r\n\r\n a\r\nb two  words".encode())
    assert read_table(tmp_path / "text") == {"b": "two  words", "a": ""}


def test_a_key_with_two_values(tmp_path):
    (tmp_path / "text").write_text("a one\na two\n")
    with pytest.raises(AaitkError, match="a is listed as both 'one' and 'two'"):
        read_table(tmp_path / "text")


@pytest.mark.parametrize("table", [{"a b": "c"}, {"": "c"}, {"a": "b\nc d"}])
def test_what_would_be_read_back_differently_is_not_written(tmp_path, table):
    with pytest.raises(AaitkError):
        write_table(tmp_path / "text", table)
    assert not list(tmp_path.iterdir())
