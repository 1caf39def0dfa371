"""Refusing work that would fill the disk, before any of it is done."""

import shutil
from pathlib import Path

from aaitk.errors import AaitkError


def free_bytes(folder: Path) -> int:
    """On the disk where `folder` is, or would be made."""
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def describe_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def require_room(what: str, needed: float, folder: Path, otherwise: str) -> None:
    if needed > (free := free_bytes(folder)):
        raise AaitkError(
            f"{what} needs {describe_size(needed)} in {folder}, where {describe_size(free)} is free; "
            f"make room, or {otherwise}"
        )
