"""Finding a core, front end, loss or corpus by its name. docs/extending.md says how to write one.

Each is one module: in aaitk's own folder for its kind, among the files and folders in AAITK_PLUGINS, or behind an
installed package's entry point. A name only chooses among those, so a model file cannot have other code imported.
"""

import importlib
import importlib.util
import inspect
import os
import symtable
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, JsonValue

from aaitk.config.base import Settings
from aaitk.errors import AaitkError

VARIABLE = "AAITK_PLUGINS"
ROOT = Path(__file__).resolve().parents[2]  # the folder that holds the aaitk package
Name = Annotated[str, AfterValidator(str.lower)]


class Kind(NamedTuple):
    role: str
    package: str  # of the built-in ones
    group: str  # of entry points
    mark: str  # what every module of the kind defines
    helpers: tuple[str, ...] = ()  # modules of that package that are not of the kind
    fixed: tuple[str, ...] = ()  # further choices, which are not modules


CORE = Kind("core", "aaitk.nn.cores", "aaitk.cores", "build")
FRONT_END = Kind("front end", "aaitk.features.types", "aaitk.front_ends", "compute")
LOSS = Kind("loss", "aaitk.nn.losses", "aaitk.losses", "loss", fixed=("mdn", "phones", "ctc"))
CORPUS = Kind("corpus", "aaitk.corpora", "aaitk.corpora", "CORPUS", ("catalogue", "files", "splits", "utterance"))


class Choice(Settings):
    """Settings that name a plug-in. `options` are the plug-in's own, which a config gives beside the others."""

    type: Name
    options: dict[str, JsonValue] = {}

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"options"}))  # a dict has no hash


@dataclass(frozen=True)
class PlugIn:
    module_name: str
    path: Path

    @cached_property
    def defined(self) -> set[str]:
        """Its names, from its text: importing a core would bring in torch, and importing a script would run it."""
        try:
            table = symtable.symtable(importlib.util.decode_source(self.path.read_bytes()), str(self.path), "exec")
        except (SyntaxError, ValueError) as error:
            raise AaitkError(f"{self.path} is not valid Python: {error}") from error
        return {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}

    @property
    def module(self) -> ModuleType:
        try:
            return importlib.import_module(self.module_name)
        except ImportError as error:
            raise AaitkError(f"{self.path} cannot be imported ({error}); install what it needs") from error

    @property
    def schema(self) -> type[Settings]:
        """Of its own settings."""
        schema = self.module.Options if "Options" in self.defined else Settings
        if not (isinstance(schema, type) and issubclass(schema, Settings)):
            raise AaitkError(f"{self.path}: write `class Options(Settings)`, with Settings from aaitk.config.base")
        return schema

    def function(self, name: str, options: Mapping[str, JsonValue]) -> Callable[..., Any]:
        """One of its functions. If the module has `Options`, the function is given them as `options`."""
        if not hasattr(self.module, name):
            raise AaitkError(f"{self.path} has no function `{name}`; add one")
        function = getattr(self.module, name)
        if not (options or "Options" in self.defined):
            return function
        from aaitk.config.loading import validate  # it brings yaml, which most models start sooner without

        own = validate(dict(options), self.schema, f"the Options of {self.path}")
        if "options" not in inspect.signature(getattr(function, "forward", function)).parameters:
            raise AaitkError(f"{self.path} has Options, so `{name}` is given them; add a last argument, `options`")
        return partial(function, options=own)


def named_paths() -> tuple[Path, ...]:
    """What AAITK_PLUGINS names, in a form that holds in any working directory."""
    return tuple(Path(each).expanduser().absolute() for each in os.environ.get(VARIABLE, "").split(os.pathsep) if each)


def names(kind: Kind) -> list[str]:
    """Of all that can be chosen. None of them is imported."""
    found = {*_built_in(kind), *kind.fixed, *_installed(kind)}
    for path in _named_files(named_paths()):
        with suppress(AaitkError, OSError):  # told when the file is chosen
            found.update([path.stem.lower()] * (kind.mark in PlugIn(path.stem, path).defined))
    return sorted(found)


def find(kind: Kind, name: str) -> PlugIn:
    return _find(kind, name.lower(), named_paths())


@cache
def _find(kind: Kind, name: str, paths: tuple[Path, ...]) -> PlugIn:
    alike = [PlugIn(path.stem, path) for path in _named_files(paths) if path.stem.lower() == name]
    named = [each for each in alike if kind.mark in each.defined]
    built_in = [PlugIn(f"{kind.package}.{path.stem}", path)] if (path := _built_in(kind).get(name)) else []
    if len(both := built_in + named) > 1:
        raise AaitkError(f"{both[0].path} and {both[1].path} are both the {kind.role} '{name}'; rename the second")
    if both:
        return _importable(named[0]) if named else built_in[0]
    if module_name := _installed(kind).get(name):
        if (path := _file_of(module_name)) and path.suffix == ".py":
            return PlugIn(module_name, path)
        raise AaitkError(f"the entry point '{name}' of {kind.group} names no module: {module_name}; install it again")
    if alike:
        raise AaitkError(f"{alike[0].path} is no {kind.role}, since it does not define `{kind.mark}`; add that")
    absent = "".join(f" ({VARIABLE} has {path}, which does not exist)" for path in paths if not path.exists())
    raise AaitkError(
        f"the {kind.role} '{name}' is not installed{absent}; put the path of {name}.py in {VARIABLE}, or install the "
        f"package that has it. The choices here are {', '.join(names(kind))}"
    )


def _built_in(kind: Kind) -> dict[str, Path]:
    files = ROOT.joinpath(*kind.package.split(".")).glob("[!_.]*.py")
    return {path.stem.lower(): path for path in files if path.stem not in kind.helpers}


def _named_files(paths: tuple[Path, ...]) -> list[Path]:
    files = (file for path in paths for file in (sorted(path.glob("[!_.]*.py")) if path.is_dir() else [path]))
    return list(dict.fromkeys(file.resolve() for file in files if file.suffix == ".py" and file.is_file()))


def _installed(kind: Kind) -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, and the built-in ones do without

    return {each.name.lower(): each.module for each in entry_points(group=kind.group)}


def _importable(plug_in: PlugIn) -> PlugIn:
    """Its folder goes on Python's path, so that it can import its neighbours; last, so that it hides no library."""
    name, folder = plug_in.module_name, str(plug_in.path.parent)
    if not name.isidentifier():
        raise AaitkError(f"{plug_in.path} cannot be imported by its name; rename it, with letters, digits and _ alone")
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    if _file_of(name) != plug_in.path:
        raise AaitkError(f"Python has another module called {name}; give {plug_in.path} another name")
    return plug_in


def _file_of(module_name: str) -> Path | None:
    with suppress(ImportError):  # of a package above it
        if (spec := importlib.util.find_spec(module_name)) and spec.origin:
            return Path(spec.origin).resolve()
    return None
