import pytest

from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file, write_text


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "new folder" / "table.csv"
    write_text(path, "old")
    with pytest.raises(ZeroDivisionError), whole_file(path) as scratch:
        scratch.write_text("half")
        assert scratch.suffix == ".csv"
        raise ZeroDivisionError
    assert [(each.name, each.read_text()) for each in path.parent.iterdir()] == [("table.csv", "old")]


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(AaitkError, match=f"^cannot write {tmp_path}: Is a directory$"):
        write_text(tmp_path, "text")
