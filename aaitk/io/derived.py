"""Folders of derived data, named by a hash of all that they depend on, so that runs can share them."""

import fnmatch
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aaitk.errors import AaitkError, logger, option, require_unix
from aaitk.io.atomic import SCRATCH_PATTERN, write_text


def fingerprint(*parts: object) -> str:
    """A short hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other processes out of `folder`. The system lets go when the holder dies, so no lock goes stale."""
    require_unix(f"the work in {folder}")
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("a")
    except OSError as error:
        raise AaitkError(
            f"cannot write in {folder}: {error.strerror}; choose another with {option('work_dir')}"
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise AaitkError(
                    f"another run is using {folder}; wait for it, or give this one a {option('tag')}"
                ) from None
            logger.info("Waiting for another run to finish %s", folder)
            fcntl.flock(lock, fcntl.LOCK_EX)
        # The lock file is empty unless its last holder was cut short.
        if os.fstat(lock.fileno()).st_size:
            _remove_scratch(folder)
        lock.truncate(1)
        yield
        lock.truncate(0)


def _remove_scratch(folder: Path) -> None:
    """What killed writers left. A subfolder with a lock of its own may be in use."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not Path(parent, name, ".lock").exists()]
        for name in fnmatch.filter(names, SCRATCH_PATTERN):
            Path(parent, name).unlink(missing_ok=True)


def is_built(folder: Path) -> bool:
    return (folder / ".done").exists()


def mark_built(folder: Path) -> None:
    (folder / ".done").touch()


def build_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """Call `build(folder)` unless some run has finished it. It may find the leavings of an interrupted call."""
    if not is_built(folder):
        with locked(folder):
            if not is_built(folder):
                build(folder)
                mark_built(folder)
    return folder


def _stamp_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.key")


def has_stamp(path: Path, key: str) -> bool:
    """Whether a file with a fixed name was made from the inputs that `key` stands for."""
    return path.exists() and _stamp_of(path).exists() and _stamp_of(path).read_text() == key


@contextmanager
def stamped(path: Path, key: str) -> Iterator[None]:
    """Stamp `path` once the block has made it. Until then it has no stamp at all."""
    _stamp_of(path).unlink(missing_ok=True)
    yield
    write_text(_stamp_of(path), key)
