"""Reading a dict of numpy arrays and lists that `torch.save` wrote, with no torch, and running no code from the file.

Such a file is a zip with a pickle in it. A pickle calls the functions that it names, so each name that numpy's pickles
use is given a stand-in here, and any other is refused. Even numpy's own would let a file forge pointers to objects.
"""

import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.errors import AaitkError

MAX_BYTES = 1 << 26


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.value = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.value = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, by_column, content = state
        if isinstance(content, list):  # of Python objects, such as strings, and always by row
            self.value = np.fromiter(map(_plain, content), object).reshape(shape)
        else:  # numpy refuses to make objects from bytes
            self.value = np.frombuffer(content, dtype.value).reshape(shape, order="F" if by_column else "C")


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.value if isinstance(value, _Array) else value


_STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, content: np.frombuffer(content, dtype.value).item(),
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # how protocol 2 writes bytes
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., object]:
        asked = f"{module}.{name}"
        if stand_in := _STAND_INS.get(asked.replace("numpy._core.", "numpy.core.")):  # numpy 2 renamed it
            return stand_in
        raise pickle.UnpicklingError(f"it asks to run {asked[:60]!r}")


def read_torch_pickle(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            (member,) = (each for each in archive.infolist() if each.filename.endswith("/data.pkl"))
            if member.file_size > MAX_BYTES:
                raise pickle.UnpicklingError(f"it is over {MAX_BYTES >> 20} MiB")
            content = _Unpickler(io.BytesIO(archive.read(member))).load()
        return {key: _plain(value) for key, value in content.items()}
    except Exception as error:  # a damaged pickle may raise anything
        raise AaitkError(f"{path} cannot be read as arrays and lists ({error}); get it from its publisher") from error
