"""Trajectories as files for numpy, MATLAB, Kaldi and Praat."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.io.streams import create_file


def as_key(name: str) -> str:
    """The name as a key of a Kaldi table, which holds UTF-8 and no spaces."""
    return "_".join(name.encode(errors="replace").decode().split()) or "_"


def write_npz(path: Path, variables: Mapping[str, Any]) -> None:
    with create_file(path) as file:
        np.savez(file, **variables)


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    """Vectors become columns. Tuples of names become cell arrays, since a character matrix would pad them."""
    from scipy.io import savemat

    cells = {name: np.array([value], object) for name, value in variables.items() if isinstance(value, tuple)}
    with create_file(path) as file:
        savemat(file, {**variables, **cells}, oned_as="column")


def write_ark(path: Path, values: np.ndarray) -> None:
    """One matrix, keyed by the file's stem."""
    from aaitk.io.ark import MatrixWriter

    with MatrixWriter.to_files(path, path.with_suffix(".scp")) as writer:
        writer.write(as_key(path.stem), values)


def write_praat_sound(path: Path, values: np.ndarray, rate: float, first: float) -> None:
    """(frames, channels) as a Sound in Praat's binary format: unlike a wav, it keeps the unit and the frame times."""
    frames, channels = values.shape
    end = first + (frames - 1) / rate + max(first, 0.5 / rate)
    axis = ">ddidd"  # from, to, count, step, first
    with create_file(path) as file:
        file.write(b"ooBinaryFile\x07Sound 2")
        file.write(struct.pack(axis, 0, end, frames, 1 / rate, first))
        file.write(struct.pack(axis, 1, channels, channels, 1, 1))
        for channel in values.T:
            file.write(channel.astype(">f8").tobytes())
