"""The user's cache, for what is slow to make and can always be made again."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import SCRATCH_PATTERN, whole_file

VARIABLE = "AAITK_CACHE"
PREFIX = "aaitk-"  # only such files are ever deleted, whatever else the folder holds
REMEDY = f"so every start is slower; set {VARIABLE} to a folder that you can write in"
MOST_BYTES = 500_000_000


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "aaitk")
    return Path(os.path.expanduser(os.environ.get(VARIABLE) or usual))  # noqa: PTH111  Path's fails without a home


def cached(name: str, make: Callable[[], bytes], is_intact: Callable[[bytes], object]) -> bytes:
    """What `make` gives, which `name` must stand for in full. Processes that meet here each write a whole file."""
    path = cache_folder() / f"{PREFIX}{name}"
    if path.parts[0].startswith("~"):  # a folder of that name, once made, is dangerous to remove
        logger.warning("There is no home folder for a cache, %s", REMEDY)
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
        logger.warning("%s, %s", error, REMEDY)
    else:
        _trim(path)
    return content


def _trim(newest: Path) -> None:
    """Deletes what was used longest ago, down to the limit."""
    with suppress(OSError):  # another process is doing the same
        files = [*newest.parent.glob(f"{PREFIX}*{newest.suffix}"), *newest.parent.glob(SCRATCH_PATTERN + newest.suffix)]
        total = 0
        for path in sorted(files, key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > MOST_BYTES and path != newest:
                path.unlink()
