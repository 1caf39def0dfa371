"""Outputs that appear whole or not at all, and the room on the disk that they need."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from aaitk.errors import AaitkError

SCRATCH_PATTERN = ".????????????.partial*"
MAKE_ROOM = "make room, or write somewhere else"
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")

# What moves a finished scratch file to its name.
placement: ContextVar[Callable[[Path, Path], None]] = ContextVar("placement", default=os.replace)


class NoRoom(AaitkError):
    """The disk or the quota is full, so there is no use in going on to the next file."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Put the file's name to what the system refuses in the block."""
    try:
        yield
    except OSError as error:
        message = f"cannot write {path}: {error.strerror or error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise NoRoom(f"{message}; {MAKE_ROOM}") from error
        raise AaitkError(message) from error


def is_special(path: Path) -> bool:
    """A device or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()


def is_stream(path: Path) -> bool:
    """What is written to and cannot be replaced. /dev/stdout counts even where it leads to a file."""
    return bool(_DESCRIPTOR.fullmatch(str(path))) or is_special(path)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    if is_stream(path):
        yield path
        return
    scratch = path.with_name(f".{secrets.token_hex(6)}.partial{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            placement.get()(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def require_room(what: str, needed: float, folder: Path, otherwise: str) -> None:
    """`needed` bytes on the disk where `folder` is, or would be made."""
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    if needed > free:
        asked, left = (f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB" for size in (needed, free))
        raise AaitkError(f"{what} needs {asked} in {folder}, where {left} is free; make room, or {otherwise}")
