"""Finding a corpus's files, however deep in its folder they were unpacked."""

import os
import re
from pathlib import Path

from aaitk.errors import AaitkError

WORK_FOLDERS = {"data", "dump", "exp"}


def matching(folder: Path, pattern: str) -> list[tuple[Path, re.Match[str]]]:
    """The files whose path ends in the regular expression, in any letter case; but none hidden, or a recipe's."""
    if not folder.is_dir():
        raise AaitkError(f"{folder} is not a folder; give the one that holds the corpus")
    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if (real := here.resolve()) in visited or ".lock" in names:
            folders.clear()
            continue
        visited.add(real)
        ours = WORK_FOLDERS if (here / "data" / ".lock").exists() else set()
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in ours)
        files += [here / name for name in names if not name.startswith(".")]
    ending = re.compile(f"/(?:{pattern})$", re.IGNORECASE)
    return [(path, match) for path in sorted(files) if (match := ending.search(path.as_posix()))]


def find(folder: Path, pattern: str, example: str) -> list[tuple[Path, re.Match[str]]]:
    """As `matching`, but there must be one."""
    if found := matching(folder, pattern):
        return found
    raise AaitkError(f"{folder} has no file like {example}; give the folder that holds the corpus")
