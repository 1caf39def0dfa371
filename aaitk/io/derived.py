"""Derived data, named by a hash of all that it depends on, so that runs can share it: folders, and the user's cache."""

import fnmatch
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aaitk.errors import AaitkError, logger, option, require_unix
from aaitk.io.atomic import SCRATCH_PATTERN, whole_file, write_text

CACHE_VARIABLE, CACHE_BYTES = "AAITK_CACHE", 500_000_000
CACHE_PREFIX = "aaitk-"  # only such files are ever deleted, whatever else the folder holds
NO_CACHE = f"so every start is slower; set {CACHE_VARIABLE} to a folder that you can write in"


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


def cached(name: str, make: Callable[[], bytes], is_intact: Callable[[bytes], object]) -> bytes:
    """What `make` gives, which `name` must stand for in full. Processes that meet here each write a whole file."""
    folder = os.environ.get(CACHE_VARIABLE) or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "aaitk")
    path = Path(os.path.expanduser(folder), f"{CACHE_PREFIX}{name}")  # noqa: PTH111  Path's fails without a home
    if path.parts[0].startswith("~"):  # a folder of that name, once made, is dangerous to remove
        logger.warning("There is no home folder for a cache, %s", NO_CACHE)
        return make()
    with suppress(OSError):
        if is_intact(content := path.read_bytes()):
            with suppress(OSError):
                os.utime(path)
            return content
    content = make()
    try:
        with whole_file(path) as scratch:
            scratch.write_bytes(content)
    except (AaitkError, OSError) as error:
        logger.warning("%s, %s", error, NO_CACHE)
    else:
        _trim(path)
    return content


def _trim(newest: Path) -> None:
    """Deletes what was used longest ago, down to the limit."""
    with suppress(OSError):  # another process is doing the same
        ours, total = (f"{CACHE_PREFIX}*", SCRATCH_PATTERN), 0
        files = [file for pattern in ours for file in newest.parent.glob(pattern + newest.suffix)]
        for path in sorted(files, key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > CACHE_BYTES and path != newest:
                path.unlink()
