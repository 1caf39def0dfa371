"""Named arrays with one JSON description, in a safetensors file: the container of models and checkpoints."""

import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file

FORMAT_VERSION = 1  # of a kind of bundle that has no migrations
Value = TypeVar("Value")
Migration = Callable[[dict[str, Any]], dict[str, Any]]  # of a description, to the next format


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum


def save_bundle(
    path: Path,
    kind: str,
    description: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    migrations: Sequence[Migration] = (),
) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    version = FORMAT_VERSION + len(migrations)
    header = {**description, "kind": kind, "format_version": version, "checksum": _checksum(arrays)}
    # One entry: safetensors stores several in random order, and equal models should be equal files.
    content = safetensors.numpy.save(arrays, {"aaitk": json.dumps(header, sort_keys=True)})
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # or a node that crashes could leave an empty file in place of the last good one


def load_bundle(
    path: Path, kind: str, remedy: str, migrations: Sequence[Migration] = ()
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not path.is_file():
        raise AaitkError(f"there is no {kind} file {path}; {remedy}")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})["aaitk"])
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        found, version, checksum = (description.pop(key) for key in ("kind", "format_version", "checksum"))
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise AaitkError(f"{path} is damaged, or is not an aaitk {kind}; {remedy}") from error
    if found != kind:
        raise AaitkError(f"{path} holds a {found}, not a {kind}; {remedy}")
    description = migrated(path, description, version, migrations)
    if checksum != _checksum(arrays):
        raise AaitkError(f"{path} is damaged (its checksum does not match); {remedy}")
    return description, arrays


def migrated(path: Path, description: dict[str, Any], version: int, migrations: Sequence[Migration]) -> dict[str, Any]:
    """The description in the newest format."""
    if version > FORMAT_VERSION + len(migrations):
        raise AaitkError(f"{path} has format {version}, from a newer aaitk; upgrade aaitk to open it")
    try:
        for migrate in migrations[version - FORMAT_VERSION :]:
            description = migrate(description)
    except (KeyError, ValueError, TypeError) as error:
        raise AaitkError(f"{path} is damaged (its description is not of format {version}); get it again") from error
    return description


def nest(prefix: str, arrays: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, Value]) -> dict[str, Value]:
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
