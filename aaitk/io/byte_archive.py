"""Matrices at one byte a value, for a pretrained encoder's output, which is too large to keep as floats.

Each column's own range is cut into 255 steps. Kaldi's compressed matrices are as small, but take several times as long
to expand. An entry holds its rows and columns, each column's lowest value and step as float32, and then the bytes.
"""

import struct

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.ark import MatrixWriter
from aaitk.io.streams import open_file

STEPS = 255
SHAPE = struct.Struct("<II")


class ByteWriter(MatrixWriter):
    def _encode(self, array: np.ndarray) -> bytes:
        low = array.min(axis=0)
        step = (array.max(axis=0) - low) / STEPS
        codes = np.rint((array - low) / np.where(step > 0, step, 1)).astype(np.uint8)
        return SHAPE.pack(*array.shape) + np.array([low, step], "<f4").tobytes() + codes.tobytes()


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
