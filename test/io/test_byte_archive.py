import numpy as np
import pytest

from aaitk.errors import AaitkError
from aaitk.io.ark import ByteWriter, load_bytes
from aaitk.io.table import read_table


def test_each_column_comes_back_within_half_a_step_of_its_own_range(tmp_path):
    rng = np.random.default_rng(0)
    scales = np.array([1e-4, 1, 500, 0])  # an encoder has a few huge channels
    matrices = {f"u{rows}": np.float32(rng.normal(3, 1, (rows, 4)) * scales) for rows in (1, 2, 250)}
    with ByteWriter.to_files(tmp_path / "a: b.bin", tmp_path / "a.scp") as writer:
        for key, matrix in matrices.items():
            writer.write(key, matrix)
    for key, location in read_table(tmp_path / "a.scp").items():
        matrix = matrices.pop(key)
        assert load_bytes(location).dtype == np.float32
        assert (np.abs(load_bytes(location) - matrix) <= np.ptp(matrix, axis=0) / 509).all()
    assert not matrices
    assert (tmp_path / "a: b.bin").stat().st_size == sum(len(f"u{rows} ") + 8 + (8 + rows) * 4 for rows in (1, 2, 250))


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_an_archive_that_was_cut_short_is_named(tmp_path, kept):
    with ByteWriter.to_files(tmp_path / "a.bin", tmp_path / "a.scp") as writer:
        writer.write("u", np.ones((50, 4), np.float32))
    (tmp_path / "a.bin").write_bytes((tmp_path / "a.bin").read_bytes()[:kept])
    with pytest.raises(AaitkError, match="a.bin is damaged"):
        load_bytes(read_table(tmp_path / "a.scp")["u"])
