import numpy as np
import pytest

from aaitk.errors import AaitkError
from aaitk.io import bundle
from aaitk.io.bundle import load_bundle, save_bundle

ARRAYS = {"scalar": np.array(2.5), "columns": np.arange(6, dtype=np.float32).reshape(2, 3).T, "none": np.zeros((0, 2))}


def test_a_bundle_comes_back_whole_and_equal_content_makes_equal_files(tmp_path):
    save_bundle(tmp_path / "a", "model", {"x": 1, "y": "舌"}, ARRAYS)
    save_bundle(tmp_path / "b", "model", {"y": "舌", "x": 1}, dict(reversed(ARRAYS.items())))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    description, arrays = load_bundle(tmp_path / "a", "model", "")
    assert description == {"x": 1, "y": "舌"}
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_every_truncation_is_refused(tmp_path):
    path = tmp_path / "model"
    save_bundle(path, "model", {}, ARRAYS)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(AaitkError, match=r"is damaged.*; train again$"):
            load_bundle(path, "model", "train again")


def test_a_missing_file_another_kind_and_a_newer_format_are_told_apart(tmp_path, monkeypatch):
    path = tmp_path / "file"
    with pytest.raises(AaitkError, match="there is no model file"):
        load_bundle(path, "model", "")
    with monkeypatch.context() as patch:
        patch.setattr(bundle, "FORMAT_VERSION", bundle.FORMAT_VERSION + 1)
        save_bundle(path, "checkpoint", {}, ARRAYS)
    with pytest.raises(AaitkError, match="holds a checkpoint, not a model"):
        load_bundle(path, "model", "")
    with pytest.raises(AaitkError, match="from a newer aaitk"):
        load_bundle(path, "checkpoint", "")
