"""MATLAB 7.3 files, which are HDF5, as the arrays that scipy makes of the older versions."""

import io
from collections.abc import Callable, Collection

import h5py
import numpy as np

from aaitk.io.sweep import MAX_FILE_BYTES

MAX_ARRAYS = 100_000  # references may lead to one array any number of times


def load_hdf5_variable(content: bytes, choose: Callable[[Collection[str]], str]) -> np.ndarray:
    """The variable that `choose` picks by name."""
    with h5py.File(io.BytesIO(content)) as file:
        name = choose([name for name in file if not name.startswith("#")])  # `#refs#` holds the parts of structs
        return _Reader(file).array(_member(file, name))


def _member(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError("a link, which could lead to another file")
    return group[name]


class _Reader:
    def __init__(self, file: h5py.File) -> None:
        self.file, self.room = file, MAX_FILE_BYTES

    def array(self, node: h5py.Group | h5py.Dataset) -> np.ndarray:
        if isinstance(node, h5py.Group):
            return self._struct(node)
        self.room -= max(node.nbytes, MAX_FILE_BYTES // MAX_ARRAYS)
        if self.room < 0 or node.external or node.is_virtual:
            raise ValueError("too large, or stored in another file")
        if node.attrs.get("MATLAB_empty"):  # the dataset then holds only the dimensions
            return np.empty((0, 0))
        values = node[()].T  # MATLAB stores column by column
        if h5py.check_ref_dtype(node.dtype):
            return np.frompyfunc(lambda reference: self.array(self.file[reference]), 1, 1)(values)
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
        return values

    def _struct(self, group: h5py.Group) -> np.ndarray:
        """Each field of a struct array is a table of references, with no class; a single struct holds its values."""
        members = {name: _member(group, name) for name in group}
        fields = {name: self.array(member) for name, member in members.items()}
        is_single = any("MATLAB_class" in member.attrs for member in members.values())
        struct = np.empty(
            (1, 1) if is_single else next(iter(fields.values()), np.empty(0)).shape, [(name, "O") for name in fields]
        )
        for name, values in fields.items():
            struct[name][(0, 0) if is_single else ...] = values
        return struct
