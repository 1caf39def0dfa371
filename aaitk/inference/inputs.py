"""From the files, folders and wav.scp tables that a user names to recordings, each with a name of its own."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.inference.audio import Audio
from aaitk.io.audio import AUDIO_SUFFIXES, read_command
from aaitk.io.streams import is_command
from aaitk.io.table import read_table
from aaitk.io.trajectory_formats import as_key


@dataclass(frozen=True)
class Input:
    source: Path | str  # a file, or the command of a wav.scp entry
    stem: str  # of the file, or the entry's key
    name: str  # of its outputs: the stem, unless another input has that too

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else self.stem

    @property
    def key(self) -> str:
        return as_key(self.name)

    @property
    def name_with_folder(self) -> str:
        """Also the key that a recipe gives a file in its speaker's folder."""
        return f"{self.source.absolute().parent.name}-{self.stem}" if isinstance(self.source, Path) else self.name

    def open(self, channel: int | None) -> Audio:
        if isinstance(self.source, Path):
            return Audio.from_file(self.source, channel)
        return Audio.from_samples(read_command(self.source, channel))


def find_inputs(paths: Iterable[Path]) -> list[Input]:
    """In the order given. A recording that is named twice counts once."""
    found = {
        (each.stem, each.source.resolve() if isinstance(each.source, Path) else each.source): each
        for path in paths
        for each in _expand(path)
    }
    return _named_apart(list(found.values()))


def files_under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Hidden files and folders are passed over, among them the `._` files that macOS leaves."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(tuple(suffixes))]
    return sorted(files)


def _expand(path: Path) -> Iterator[Input]:
    if path.suffix.lower() == ".scp":
        if not (table := read_table(path)):
            raise AaitkError(f"{path} is empty; give it a line `key file` for each recording")
        for key, value in table.items():
            yield Input(value if is_command(value) else Path(value), key, key.replace("/", "-"))
        return
    if not (files := files_under(path, AUDIO_SUFFIXES) if path.is_dir() else [path]):
        raise AaitkError(f"{path} holds no audio files ({' '.join(AUDIO_SUFFIXES)}); name the files themselves")
    yield from (Input(file, file.stem, file.stem) for file in files)


def _named_apart(inputs: list[Input]) -> list[Input]:
    """A shared name becomes `<folder>-<stem>`; if that is shared too, it is numbered."""

    def identity(name: str) -> str:
        return as_key(name).casefold()  # some file systems ignore case

    counts = Counter(identity(each.name) for each in inputs)
    taken = {name for name, count in counts.items() if count == 1}
    named, numbers = [], Counter[str]()
    for each in inputs:
        name = each.name
        if counts[identity(name)] > 1:
            name = base = each.name_with_folder
            while identity(name) in taken:
                numbers[base] += 1
                name = f"{base}-{numbers[base] + 1}"
            taken.add(identity(name))
        named.append(replace(each, name=name))
    return named
