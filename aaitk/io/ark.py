"""Kaldi's archives of float matrices and vectors, addressed by Kaldi's specifiers.

kaldiio encodes the binary matrices and expands the compressed ones. Its own readers are not used: they unpickle
`PKL` entries, miss failed pipes, and take a text matrix that starts with a whole number for one of integers.
"""

import codecs
import io
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from aaitk.errors import AaitkError, logger, require_extra
from aaitk.io import streams
from aaitk.io.overwrite import spare
from aaitk.io.table import check_key, format_rows, parse_rows
from aaitk.io.text import decode

MAX_ENTRY_BYTES = 2**32
MAX_KEY_BYTES = 4096
BYTE_STEPS, BYTE_SHAPE = 255, struct.Struct("<II")
_PLAIN = {b"FM ": ("<f4", 2), b"DM ": ("<f8", 2), b"FV ": ("<f4", 1), b"DV ": ("<f8", 1)}  # type, axes
_COMPRESSED = {b"CM ": (1, 8), b"CM2": (2, 0), b"CM3": (1, 0)}  # bytes a value, header bytes a column
_NOT_A_MATRIX = "not a Kaldi float matrix or vector (pickles, audio and alignments are not read); check the name"
_CUT_SHORT = "the data ends in the middle of a matrix; write the archive again"


@cache
def _kaldiio() -> Any:
    require_extra("kaldi", "a Kaldi archive")
    from kaldiio import matio

    return matio


def read_matrices(rspecifier: str) -> Iterator[tuple[str, np.ndarray]]:
    """The entries of `ark:FILE` or `scp:FILE`, in order. FILE may be `-` or `command |`."""
    source = streams.parse_rspecifier(rspecifier)
    if source.is_script:
        yield from _read_script(source.name, source.permissive)
        return
    try:
        with streams.open_input(source.name) as stream:
            while key := _read_key(stream, source.name):
                yield key, _read_matrix(stream, f"{source.name}, entry {key}")
    except AaitkError as error:
        if not source.permissive:
            raise
        logger.warning("Stopped reading: %s", error)


def load_matrix(location: str | Path) -> np.ndarray:
    """One matrix, from an scp value (`path:offset`, with any `[rows,columns]`, or `command |`) or a keyless file.

    A `Path` is only ever a file's name.
    """
    name, offset, ranges = (location, 0, ()) if isinstance(location, Path) else streams.parse_location(location)
    with streams.open_file(name) if offset or isinstance(name, Path) else streams.open_input(name) as stream:
        if offset:
            stream.seek(offset)
        matrix = _read_matrix(stream, str(location))
    if not ranges:
        return matrix
    # Like Kaldi, let the rows run up to three past the end: segment times are rounded.
    limits = (len(matrix) + 3, matrix.shape[-1])
    overruns = any(part.stop and part.stop > limit for part, limit in zip(ranges, limits, strict=False))
    if matrix.ndim != 2 or overruns or not matrix[ranges].size:
        raise AaitkError(f"{location}: the range does not fit a matrix of shape {matrix.shape}; correct it")
    return matrix[ranges]


def _read_script(name: str, permissive: bool) -> Iterator[tuple[str, np.ndarray]]:
    with streams.open_input(name) as stream:
        text = decode(stream.read(), name, "if it is an archive, write ark: before it")
    rows = list(parse_rows(text))
    spare(file for _, location in rows for file in streams.named_files(location))
    for key, location in rows:
        try:
            yield key, load_matrix(location)
        except AaitkError as error:
            if not permissive:
                raise AaitkError(f"{name}, entry {key}: {error}") from error
            logger.warning("Skipped %s: %s", key, error)


def _read_key(stream: IO[bytes], name: str) -> str:
    """The next key, or "" at the end of the archive."""
    key = bytearray()
    while (byte := stream.read(1)) and len(key) < MAX_KEY_BYTES:
        if not byte.isspace():
            key += byte
        elif key and key != codecs.BOM_UTF8:
            break
    if b"\0" in key or len(key) == MAX_KEY_BYTES:
        raise AaitkError(f"{name} is not a Kaldi archive: it has data where a key should be; check the name")
    try:
        return key.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AaitkError(f"{name} is not a Kaldi archive with UTF-8 keys; if it is compressed, use a pipe") from error


def _read_matrix(stream: IO[bytes], where: str) -> np.ndarray:
    first = stream.read(1)
    if first == b"\0":
        return _read_binary(stream, where)
    while first.isspace():
        first = stream.read(1)
    if first != b"[":
        raise AaitkError(f"{where}: {_NOT_A_MATRIX if first else _CUT_SHORT}")
    return _read_text(stream, where)


def _read_binary(stream: IO[bytes], where: str) -> np.ndarray:
    def take(count: int) -> bytearray:
        if not 0 <= count <= MAX_ENTRY_BYTES:
            raise AaitkError(f"{where}: the entry is damaged, or over the limit of 4 GiB; write the archive again")
        # Grown as the data arrives, so that a damaged size cannot claim gigabytes.
        data = bytearray()
        while len(data) < count:
            if not (more := stream.read(min(count - len(data), 2**24))):
                raise AaitkError(f"{where}: {_CUT_SHORT}")
            data += more
        return data

    header = b"\0" + take(4)
    kind = header[2:]
    if header[1:2] != b"B" or (kind not in _PLAIN and kind not in _COMPRESSED):
        raise AaitkError(f"{where}: {_NOT_A_MATRIX}")
    if kind in _PLAIN:
        dtype, axes = _PLAIN[kind]
        shape = struct.unpack("<" + "xI" * axes, take(5 * axes))
        return np.frombuffer(take(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)
    header += take(16 if kind == b"CM " else 17)
    rows, columns = struct.unpack("<II", header[-8:])
    if not rows * columns:
        take(4)  # Kaldi writes the header of an empty matrix with one more field
        return np.zeros((0, 0), np.float32)
    value_bytes, column_bytes = _COMPRESSED[kind]
    entry = header + take(columns * (rows * value_bytes + column_bytes))
    return np.ascontiguousarray(_kaldiio().read_matrix_or_vector(io.BytesIO(entry)), np.float32)


def _read_text(stream: IO[bytes], where: str) -> np.ndarray:
    """What follows a `[`: a vector on the same line, or a matrix with a line for each row."""
    lines = [stream.readline()]
    while b"]" not in lines[-1]:
        if not lines[-1]:
            raise AaitkError(f"{where}: {_CUT_SHORT}")
        lines.append(stream.readline())
    lines[-1], _, rest = lines[-1].partition(b"]")
    rows = [row for line in lines if (row := line.split())]
    if rest.strip():
        raise AaitkError(f"{where}: there is text after the closing ]; start each entry on a new line")
    try:
        matrix = np.array(rows, np.float32) if rows else np.zeros((0, 0), np.float32)
    except ValueError as error:
        raise AaitkError(f"{where}: the rows must be equally long, and hold only numbers such as -1.5") from error
    return matrix[0] if rows and len(lines) == 1 else matrix


class MatrixWriter:
    """Writes to `ark:FILE`, `ark,t:FILE` or `ark,scp:ARK,SCP`. FILE may be `-` or `| command`.

    Files appear when the `with` block ends without an error, and otherwise stay as they were.
    """

    def __init__(self, wspecifier: str | streams.Target):
        _kaldiio()  # before the work whose results it could not write
        self._target = streams.parse_wspecifier(wspecifier) if isinstance(wspecifier, str) else wspecifier
        self._offset = 0

    @classmethod
    def to_files(cls, ark: Path, scp: Path) -> Self:
        """For paths of any spelling. The scp names the archive by its absolute path."""
        return cls(streams.Target(Path(ark).absolute(), Path(scp), as_text=False, flush=False))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # Closed in reverse order, so that the scp never appears before its archive.
            self._scp = stack.enter_context(streams.open_output(self._target.scp)) if self._target.scp else None
            self._ark = stack.enter_context(streams.open_output(self._target.ark))
            self._stack = stack.pop_all()
        return self

    def write(self, key: str, array: np.ndarray) -> None:
        """float64 stays double, as CMVN statistics must; every other type becomes float32."""
        check_key(key, self._target.ark)
        label, entry = f"{key} ".encode(), self._encode(np.asarray(array))
        try:
            self._ark.write(label)
            self._ark.write(entry)
            if self._scp:
                location = f"{self._target.ark}:{self._offset + len(label)}"
                self._scp.write(format_rows([(key, location)], self._target.scp).encode())
            if self._target.flush:
                self._ark.flush()
        except OSError:
            with self._stack:  # the file or the command puts its name to the error
                raise
        self._offset += len(label) + len(entry)

    def _encode(self, array: np.ndarray) -> bytes:
        if array.ndim not in (1, 2):
            raise ValueError(f"an archive holds matrices and vectors, not arrays of shape {array.shape}")
        array = array.astype(np.float64 if array.dtype == np.float64 else np.float32, copy=False)
        if not array.size:
            array = array.reshape((0,) * array.ndim)  # Kaldi refuses a matrix with columns but no rows
        if not self._target.as_text:
            entry = io.BytesIO()
            _kaldiio().write_array(entry, array)
            return entry.getvalue()
        rows = [" ".join(row) for row in np.atleast_2d(array).astype(str).tolist()]
        return (" [" + "".join(("\n  " if array.ndim == 2 else " ") + row for row in rows) + " ]\n").encode()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            # Not the caller's own error, which the outputs would report as a failure to write.
            self._stack.__exit__(AaitkError, AaitkError("abandoned"), None)
            return
        with self._stack:
            self._ark.flush()
            if self._scp:
                self._scp.flush()


class ByteWriter(MatrixWriter):
    """Matrices at one byte a value, for a pretrained encoder's output, which is too large to keep as floats.

    Each column's own range is cut into 255 steps. Kaldi's compressed matrices are as small, but take several times as
    long to expand. An entry holds its rows and columns, each column's lowest value and step, and then the bytes.
    """

    def _encode(self, array: np.ndarray) -> bytes:
        low = array.min(axis=0)
        step = (array.max(axis=0) - low) / BYTE_STEPS
        codes = np.rint((array - low) / np.where(step > 0, step, 1)).astype(np.uint8)
        return BYTE_SHAPE.pack(*array.shape) + np.array([low, step], "<f4").tobytes() + codes.tobytes()


def load_bytes(location: str) -> np.ndarray:
    """(rows, columns) float32, each within half a step of what a ByteWriter was given."""
    name, _, offset = location.rpartition(":")
    with streams.open_file(name) as stream:
        stream.seek(int(offset))
        try:
            rows, columns = BYTE_SHAPE.unpack(stream.read(BYTE_SHAPE.size))
            low, step = np.frombuffer(stream.read(8 * columns), "<f4").reshape(2, columns)
            codes = np.frombuffer(stream.read(rows * columns), np.uint8).reshape(rows, columns)
        except (ValueError, struct.error) as error:
            raise AaitkError(f"{name} is damaged; delete dump/, and run from stage 2") from error
    matrix = codes.astype(np.float32)
    matrix *= step
    matrix += low
    return matrix
