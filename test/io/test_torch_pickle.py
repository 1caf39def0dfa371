"""Files that torch itself saved."""

import os

import numpy as np
import pytest
import torch

from aaitk.errors import AaitkError
from aaitk.io.torch_pickle import read_torch_pickle


def test_arrays_and_lists_come_back_as_they_were_saved(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(5, 3))
    arrays = {"rows": matrix, "columns": np.asfortranarray(matrix), "swapped": matrix.astype(">f4")}
    arrays |= {"empty": matrix[:0], "text": np.array(["aa", "sil"]), "whole": np.arange(3, dtype=np.int16)}
    arrays["labels"] = np.asfortranarray(np.array([["aa", "b"], ["sil", 1]], object))
    torch.save(arrays | {"list": [np.int64(3), 4, "a", np.float32(0.5), np.array(7)]}, tmp_path / "a.pt")
    content = read_torch_pickle(tmp_path / "a.pt")
    assert content.pop("list") == [3, 4, "a", 0.5, 7]
    assert content.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(content[name], array, strict=True)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_file_that_would_run_code_runs_none(tmp_path):
    path, mark = tmp_path / "a.pt", tmp_path / "ran"
    torch.save({"ema": MakesAFolder(mark)}, path)
    with pytest.raises(AaitkError, match=r"a\.pt .*asks to run '\w+\.mkdir'"):
        read_torch_pickle(path)
    assert not mark.exists()
    torch.load(path, weights_only=False)
    assert mark.exists()


class ObjectsFromBytes:
    def __reduce__(self):
        rebuild, arguments, state = np.array([None]).__reduce__()
        return rebuild, arguments, (*state[:4], bytes(8))


@pytest.mark.parametrize("content", [{"a": ObjectsFromBytes()}, {"a": torch.ones(2)}, [1, 2]])
def test_anything_but_a_dict_of_plain_data_is_refused(tmp_path, content):
    torch.save(content, tmp_path / "a.pt")
    with pytest.raises(AaitkError, match=r"a\.pt cannot be read"):
        read_torch_pickle(tmp_path / "a.pt")


def test_a_cut_file_is_named(tmp_path):
    torch.save({"a": np.ones(99)}, path := tmp_path / "a.pt")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(AaitkError, match=r"a\.pt cannot be read.*publisher"):
        read_torch_pickle(path)
