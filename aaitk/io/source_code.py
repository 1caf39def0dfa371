"""What stands for the code in the key of stored work: a version for each of aaitk's stages, and a plug-in's files."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path

from aaitk.io.derived import file_sha256, fingerprint

# Raise one when its stage gives other results, so that stored work is made again. test/stage_outputs guards them.
VERSIONS = {
    "data": 1,
    "features": 2,
    "encoder": 1,
    "targets": 1,
    "rules": 2,
    "labels": 1,
    "training": 2,
    "gvp": 1,
    "prediction": 2,
    "scores": 2,
}

PACKAGE = Path(__file__).resolve().parents[1]
STRING = r"""(?P<quote>"{3}|'{3}|["'])(?:\\[\s\S]|[^\\])*?(?P=quote)"""
REMARK = re.compile(rf"({STRING})|\s*#.*|\s*(?=\n)")  # a comment or a blank line, unless it lies in a string
IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from +([\w.]+) +)?import\b *(\([^)]*|(?:.*\\\n)*[^\n;]*)", re.MULTILINE)
QUOTED_MODULE = re.compile(r"""import_module\(\s*["']([\w.]+)["']""")
QUOTED_NAME = re.compile(r"""["'}]([^"'{}\n]*\w)/?(?=["'{])""")


@cache
def code_key(*modules: str) -> str:
    """Of the modules' files, the data files that they name, and what they import from their own folder or the user's.

    The files are read as text, since importing them would bring in torch. Comments do not count.
    """
    own = tuple(f"{name.rpartition('.')[0] if _is_ours(name) else name.partition('.')[0]}." for name in modules)
    files: dict[str, list[str]] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        is_own = f"{name}.".startswith(own)
        if name in files or (_is_ours(name) and not is_own) or not (path := _file_of(name)):
            continue
        if is_own or {"site-packages", "dist-packages"}.isdisjoint(path.parts):
            text = REMARK.sub(r"\1", path.read_text(encoding="utf-8-sig", errors="surrogateescape")).strip()
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            files[name] = [text, *map(file_sha256, sorted(set(_data_files(text, path, package))))]
            waiting += [*accumulate(name.split("."), "{}.{}".format), *_imports(text, package)]
    return fingerprint(files)


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == PACKAGE.name


def _file_of(name: str) -> Path | None:
    top, *below = name.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    if _is_ours(top):
        root = str(PACKAGE)
    elif spec := importlib.util.find_spec(top):
        root = str(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    else:
        return None
    place = Path(root.removesuffix(".py"), *below)
    return next(filter(os.path.isfile, (place / "__init__.py", Path(f"{place}.py"))), None)


def _imports(text: str, package: str) -> Iterator[str]:
    """Full names of all that may be a module."""
    yield from QUOTED_MODULE.findall(text)
    for source, listed in IMPORT.findall(text):
        if dots := len(source) - len(source.lstrip(".")):
            source = ".".join(filter(None, [package.rsplit(".", dots - 1)[0], source[dots:]]))
        yield source
        for name in re.findall(r"\w+(?:\.\w+)*", re.sub(r"\bas\s+\w+", "", listed)):
            yield f"{source}.{name}" if source else name


def _data_files(text: str, module: Path, package: str) -> Iterator[Path]:
    """What a string names: a file, by its full path or from a folder of the package; or a suffix or a subfolder."""
    for name in set(QUOTED_NAME.findall(text)):
        places = [folder / name.lstrip("/") for folder in module.parents[: package.count(".") + 1]]
        if re.fullmatch(r"\*?\.\w+", name):
            places += module.parent.glob(f"*{name.lstrip('*')}")
        elif os.path.isdir(places[0]) and ".." not in name:  # noqa: PTH112 (Path raises on a long string)
            places += places[0].rglob("[!.]*")
        if name.startswith(("/", "~/")):
            places.append(Path(name).expanduser())
        yield from (each for each in filter(os.path.isfile, places) if each.suffix not in (".py", ".pyc"))
