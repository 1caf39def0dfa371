"""Loading a MATLAB file's variable safely.

In versions 5 to 7, scipy trusts type codes and sizes: one wrong byte can crash the process or claim all memory.
So the file's tree of elements is checked before scipy sees it.
"""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.sweep import MAX_FILE_BYTES, check_size

MATLAB_MAGIC = b"MATLAB"
HEADER_BYTES = 128
HDF5_MAGIC, HDF5_START = b"\x89HDF", 512  # version 7.3
BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}  # by the header's last four bytes
MATRIX, COMPRESSED = 14, 15
DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CELL, STRUCT, PLAIN_CLASSES = 1, 2, {4, *range(6, 16)}  # plain: characters and numbers
COMPLEX_FLAG = 0x800
MAX_ARRAYS = 100_000  # in version 7.3, references may lead to one array any number of times


def load_variable(path: Path) -> np.ndarray:
    """The file's only variable, or else the one that is named as the file is."""

    def choose(names: Collection[str]) -> str:
        if len(names) != 1 and path.stem not in names:
            raise AaitkError(f"{path} holds {len(names)} variables; keep one, or name one as the file is named")
        return next(iter(names)) if len(names) == 1 else path.stem

    check_size(path)
    content = path.read_bytes()
    try:
        if content.startswith(HDF5_MAGIC, HDF5_START):
            return _load_hdf5(content, choose)
        # Version 4 has no header, and starts with a small number. scipy reads it in plain Python.
        variables = _load(content if 0 in content[:4] else _checked_part(content, choose))
        return np.asarray(variables[choose(variables)])
    except AaitkError:
        raise
    except Exception as error:  # scipy and h5py raise a dozen kinds for a damaged file
        raise AaitkError(
            f"{path} is cut short, damaged, over {MAX_FILE_BYTES >> 30} GiB unpacked, or not a MATLAB file of "
            "plain arrays and structs; copy or save it again"
        ) from error


def _load(content: bytes) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    with warnings.catch_warnings(action="error"):
        return {name: value for name, value in loadmat(io.BytesIO(content)).items() if not name.startswith("__")}


def _load_hdf5(content: bytes, choose: Callable[[Collection[str]], str]) -> np.ndarray:
    """Of version 7.3, as the arrays that scipy makes of the older versions."""
    import h5py

    room = MAX_FILE_BYTES

    def member(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
        _require(isinstance(group.get(name, getlink=True), h5py.HardLink))  # any other could lead to another file
        return group[name]

    def array(node: h5py.Group | h5py.Dataset) -> np.ndarray:
        nonlocal room
        if isinstance(node, h5py.Group):
            # Each field of a struct array is a table of references, with no class; a single struct holds its values.
            fields = {name: array(member(node, name)) for name in node}
            is_single = any("MATLAB_class" in each.attrs for each in node.values())
            shape = (1, 1) if is_single else next(iter(fields.values()), np.empty(0)).shape
            records = np.empty(shape, [(name, "O") for name in fields])
            for name, values in fields.items():
                records[name][(0, 0) if is_single else ...] = values
            return records
        room -= max(node.nbytes, MAX_FILE_BYTES // MAX_ARRAYS)
        _require(room >= 0 and not node.external and not node.is_virtual)
        if node.attrs.get("MATLAB_empty"):  # the dataset then holds only the dimensions
            return np.empty((0, 0))
        values = node[()].T  # MATLAB stores column by column
        if h5py.check_ref_dtype(node.dtype):
            return np.frompyfunc(lambda reference: array(file[reference]), 1, 1)(values)
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
        return values

    with h5py.File(io.BytesIO(content)) as file:
        return array(member(file, choose([name for name in file if name[0] != "#"])))  # `#refs#` has parts of structs


def _checked_part(content: bytes, choose: Callable[[Collection[str]], str]) -> bytes:
    """A file of versions 5 to 7, cut down to the chosen variable."""
    order = BYTE_ORDERS[content[HEADER_BYTES - 4 : HEADER_BYTES]]
    variables = dict(_variables(memoryview(content)[HEADER_BYTES:], order))
    body = variables[choose(variables)]
    _check_matrix(body, order)
    return content[:HEADER_BYTES] + struct.pack(f"{order}II", MATRIX, len(body)) + body


def _variables(content: memoryview, order: str) -> Iterator[tuple[str, memoryview]]:
    """Each variable's name and unpacked body."""
    room = MAX_FILE_BYTES
    for kind, body in _elements(content, order):
        if kind == COMPRESSED:
            unpacker = zlib.decompressobj()
            tag = unpacker.decompress(body, 8)
            kind, size = struct.unpack(f"{order}II", tag)
            room -= size
            _require(room >= 0)
            body = memoryview(unpacker.decompress(unpacker.unconsumed_tail, size + 1))
            _require(len(body) == size)  # not unpacker.eof: MATLAB sometimes leaves the stream unfinished
        _require(kind == MATRIX)
        parts = _elements(body, order)
        _flags, _dimensions, (_, name) = next(parts), next(parts), next(parts)
        yield str(name, "latin-1"), body


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the body of each tagged element."""
    place = 0
    while place < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, place)
        if kind >> 16:  # a small element: type and size share four bytes, and the body has the other four
            kind, size, start, end = kind & 0xFFFF, kind >> 16, place + 4, place + 8
        else:
            start, end = place + 8, place + 8 + size + (0 if kind == COMPRESSED else -size % 8)
        _require(start + size <= min(end, len(content)))
        yield kind, content[start : start + size]
        place = end


def _check_matrix(body: memoryview, order: str) -> None:
    """Require the parts that the array's class calls for, and a size that its bytes could hold."""
    if not body:
        return
    (_, flags), (_, dimensions), _name, *parts = _elements(body, order)
    attributes, _ = struct.unpack(f"{order}II", flags)
    shape = np.frombuffer(dimensions, f"{order}u4").tolist()
    _require(2 <= len(shape) <= 32 and math.prod(shape) <= len(body))
    if (array_class := attributes & 0xFF) in PLAIN_CLASSES:
        _require(len(parts) == 1 + bool(attributes & COMPLEX_FLAG) and all(kind in DATA_TYPES for kind, _ in parts))
        return
    _require(array_class in (CELL, STRUCT))
    fields = 1
    if array_class == STRUCT:
        (_, name_length), (_, names), *parts = parts
        fields = len(names) // struct.unpack(f"{order}I", name_length)[0]
    _require(len(parts) == math.prod(shape) * fields)
    for kind, child in parts:
        _require(kind == MATRIX)
        _check_matrix(child, order)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("malformed MATLAB element")
