"""The files that a user names, and those in a folder and its subfolders."""

import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from aaitk.errors import AaitkError


def as_path(name: object) -> Path:
    """A file's name, as a caller in Python gave it."""
    if not isinstance(name, str | os.PathLike):
        raise AaitkError(f"{type(name).__name__} is not a file's name; give a str or a Path")
    return Path(name)


def files_under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Hidden files are passed over, among them the `._` files that macOS leaves."""
    return [file for file in all_files(folder) if file.suffix.lower() in suffixes and file.name[0] != "."]


def all_files(top: Path) -> list[Path]:
    """Links are followed, except to a folder that is read anyway or lies above. Hidden folders are passed over."""

    def complain(error: OSError) -> None:
        raise AaitkError(f"cannot list {error.filename}: {error.strerror}; give leave to read it, or move it away")

    files: list[Path] = []
    seen, roots = set(top.resolve().parents), deque([top])
    while roots:  # links come last, so that a folder keeps its own name
        for parent, folders, names in os.walk(roots.popleft(), onerror=complain):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if name[0] != ".")
            roots += (link for name in folders if (link := Path(parent, name)).is_symlink())
            files += (Path(parent, name) for name in names)
    return sorted(files)
