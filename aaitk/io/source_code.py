"""A key for the code that makes something: some modules, all that they import, and the data files that they name.

The files are read as text. Importing them would bring in torch, and parsing them would slow every job.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aaitk.io.derived import file_sha256, fingerprint

PACKAGE = Path(__file__).resolve().parents[1]
RECIPES = ("egs", "utils")  # inside the package in a wheel, and written to by runs
IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from +([\w.]+) +)?import\b *(\([^)]*|(?:.*\\\n)*[^\n;]*)", re.MULTILINE)
QUOTED_MODULE = re.compile(r"""import_module\(\s*["']([\w.]+)["']""")
QUOTED_FULL_PATH = re.compile(r"""["'](~?/[^"'\n]{1,250}\.\w+)["']""")


class _Module(NamedTuple):
    key: str  # of its own file and its data files
    imports: frozenset[str]


@cache
def code_key(*modules: str, leaving_out: tuple[str, ...] = ()) -> str:
    """Imports are not followed into `leaving_out`, nor into installed libraries other than those of `modules`."""
    left_out = tuple(f"{name}." for name in leaving_out)
    keys, waiting, own = {}, list(modules), {PACKAGE.name, *(name.partition(".")[0] for name in modules)}
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name not in keys and (top in own or not _is_library(top)) and (module := _read(name)):
            keys[name] = module.key
            waiting += [each for each in module.imports if not f"{each}.".startswith(left_out)]
    return fingerprint(keys)


@cache
def _read(name: str) -> _Module | None:
    top, *below = name.split(".")
    root = _root(top)
    if root is None or name == PACKAGE.name:  # aaitk/__init__.py imports all of the interface, and computes nothing
        return None
    place = root.joinpath(*below)
    path = next((each for each in (place / "__init__.py", place.with_suffix(".py")) if each.is_file()), None)
    if path is None:
        return None
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    own = {file.relative_to(root.parent).as_posix(): file_sha256(file) for file in _named(text, path, root)}
    elsewhere = [Path(each).expanduser() for each in QUOTED_FULL_PATH.findall(text)]
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in elsewhere if file.is_file()]
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    above = (name.rsplit(".", steps)[0] for steps in range(1, len(below) + 1))
    return _Module(fingerprint(text, own, stamps), frozenset([*above, *_imports(text, package)]))


def _is_library(top: str) -> bool:
    return (root := _root(top)) is not None and not {"site-packages", "dist-packages"}.isdisjoint(root.parts)


@cache
def _root(top: str) -> Path | None:
    """A top-level package's folder, or a lone module's path less `.py`."""
    if top == PACKAGE.name:
        return PACKAGE
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    spec = importlib.util.find_spec(top)
    place = next(iter(spec.submodule_search_locations or [spec.origin or ""]), None) if spec else None
    return Path(str(place).removesuffix(".py")) if place else None


def _imports(text: str, package: str) -> Iterator[str]:
    """Full names of all that may be a module."""
    yield from QUOTED_MODULE.findall(text)
    for source, listed in IMPORT.findall(text):
        if dots := len(source) - len(source.lstrip(".")):
            source = ".".join(filter(None, [package.rsplit(".", dots - 1)[0], source[dots:]]))
        yield source
        for name in re.findall(r"\w+(?:\.\w+)*", re.sub(r"#.*|\bas\s+\w+", "", listed)):
            yield f"{source}.{name}" if source else name


def _named(text: str, module: Path, root: Path) -> Iterator[Path]:
    """Data files whose name ends a string; and below the module's folder, those whose suffix or subfolder does."""
    text, own_folder = text.replace("'", '"'), f"{module.parent}{os.sep}"
    for file in _data_files(root) if root.is_dir() else _around(module, text):
        signs = [f'{start}{file.name}"' for start in '"/']
        if str(file).startswith(own_folder):
            signs += [f'{start}{file.suffix}"' for start in '"*}' if file.suffix]
            signs += [f'"{folder}{end}' for folder in file.relative_to(module.parent).parts[:-1] for end in '"/']
        if any(sign in text for sign in signs):
            yield file


def _around(module: Path, text: str) -> Iterator[Path]:
    """A lone module may lie in a home or work directory, so only the subfolders that it names are searched."""
    for path in module.parent.iterdir():
        if path.is_dir() and any(f'"{path.name}{end}' in text for end in '"/'):
            yield from _data_files(path)
        elif _is_data(path):
            yield path


@cache
def _data_files(root: Path) -> list[Path]:
    files: list[Path] = []
    for folder, subfolders, names in os.walk(root):
        skipped = ("__pycache__", *(RECIPES if Path(folder) == PACKAGE else ()))
        subfolders[:] = [name for name in subfolders if name[0] != "." and name not in skipped]
        files += filter(_is_data, (Path(folder, name) for name in names))
    return files


def _is_data(path: Path) -> bool:
    return path.name[0] != "." and path.suffix != ".py" and path.is_file()
