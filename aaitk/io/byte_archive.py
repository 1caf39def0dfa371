"""Matrices at one byte a value, for a pretrained encoder's output, which is too large to keep as floats.

Each column's own range is cut into 255 steps. Kaldi's compressed matrices are as small, but take several times as long
to expand. An entry holds its rows and columns, each column's lowest value and step as float32, and then the bytes.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.streams import create_file, open_file
from aaitk.io.table import write_table

STEPS = 255
SHAPE = struct.Struct("<II")


def entry_bytes(rows: int, columns: int) -> int:
    return SHAPE.size + (8 + rows) * columns


class ByteWriter:
    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._path, self._stream = path.absolute(), stream
        self.locations: dict[str, str] = {}

    def write(self, key: str, matrix: np.ndarray) -> None:
        low = matrix.min(axis=0)
        step = (matrix.max(axis=0) - low) / STEPS
        codes = np.rint((matrix - low) / np.where(step > 0, step, 1)).astype(np.uint8)
        self.locations[key] = f"{self._path}:{self._stream.tell()}"
        self._stream.write(SHAPE.pack(*matrix.shape) + np.array([low, step], "<f4").tobytes() + codes.tobytes())


@contextmanager
def writing_bytes(archive: Path, table: Path) -> Iterator[ByteWriter]:
    """The table gives each key's `archive:offset`. Both files appear only if the block ends without an error."""
    with create_file(archive) as stream:
        writer = ByteWriter(archive, stream)
        yield writer
    write_table(table, writer.locations)


def load_bytes(location: str) -> np.ndarray:
    """(rows, columns) float32, each within half a step of what was written."""
    name, _, offset = location.rpartition(":")
    with open_file(name) as stream:
        stream.seek(int(offset))
        try:
            rows, columns = SHAPE.unpack(stream.read(SHAPE.size))
            low, step = np.frombuffer(stream.read(8 * columns), "<f4").reshape(2, columns)
            codes = np.frombuffer(stream.read(rows * columns), np.uint8).reshape(rows, columns)
        except (ValueError, struct.error) as error:
            raise AaitkError(f"{name} is damaged; delete dump/, and run from stage 2") from error
    matrix = codes.astype(np.float32)
    matrix *= step
    matrix += low
    return matrix
