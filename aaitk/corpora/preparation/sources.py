"""Opening a corpus, by its name or its YAML, and telling when it has changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from pydantic import BaseModel

from aaitk.config.lab import LabSettings
from aaitk.config.loading import assignment, load_settings, merge, validate
from aaitk.config.plug_ins import CORPUS, find
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.corpora.files import matching
from aaitk.corpora.preparation import lab
from aaitk.corpora.splits import Split
from aaitk.corpora.utterance import Utterance
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.io.source_code import code_key
from aaitk.io.text import read_text


class Source(NamedTuple):
    """A corpus, ready to be read."""

    name: str
    folder: Path
    read: Callable[[], Iterator[Utterance]]
    version: str  # changes with any file that is read, and with the reader's code

    def with_named_speakers(self) -> "Source":
        """The same corpus with its name before each speaker's, so that they collide with no other corpus's."""

        def read() -> Iterator[Utterance]:
            for utterance in self.read():
                person = utterance.person or utterance.speaker
                yield replace(utterance, speaker=f"{self.name}_{utterance.speaker}", person=f"{self.name}_{person}")

        return self._replace(read=read, version=fingerprint(self.version, "named"))


class Order(BaseModel, defer_build=True):
    """What stage 1 is asked for. It holds in any working directory, so that a later stage can repeat it."""

    corpora: list[tuple[str, Path, str]]  # a name or a YAML, a folder, and any transcripts in place of the recipe's
    pooled: int = 1  # so many are split and joined; each of the others makes a set `test_<corpus>`
    split: Split = Split()
    set: list[str] = []  # key=value, for the first corpus's reader

    def model_post_init(self, _: object) -> None:
        for number, (name, folder, transcripts) in enumerate(self.corpora):
            name = str(Path(name).absolute()) if _is_lab(name) else name.lower()
            self.corpora[number] = name, folder.resolve(), transcripts and str(Path(transcripts).absolute())

    def is_at_hand(self) -> bool:
        """Once a corpus has been put away, the data directories are all that there is."""
        named = {str(each) for corpus in self.corpora for each in corpus if each}
        return all(Path(each).exists() for each in named - set(corpus_names()))

    def sources(self) -> list[Source]:
        first, *others = self.corpora
        return [open_source(*first, self.set), *(open_source(*each).with_named_speakers() for each in others)]


def open_source(corpus: str, folder: Path, transcripts: str = "", assignments: Sequence[str] = ()) -> Source:
    """`corpus` is a known corpus's name, or the path of a lab's YAML."""
    module = None if _is_lab(corpus) else corpus_module(corpus)
    if transcripts and not hasattr(module, "TRANSCRIPTS"):
        raise AaitkError(f"--transcripts is only for a corpus whose recipe supplies them; leave it out for {corpus}")
    if module is None:
        return _open_lab(Path(corpus), folder, assignments)
    plug_in, given = find(CORPUS, corpus), reduce(merge, map(assignment, assignments), dict[str, object]())
    options = validate(given, plug_in.schema, " --set ".join([corpus, *assignments])).model_dump(mode="json")
    tables = [Path(transcripts or module.TRANSCRIPTS)] if hasattr(module, "TRANSCRIPTS") else []
    inputs = matching(folder, getattr(module, "INPUTS", "[^/]+") + r"|lexicon\.txt")
    version = _version(module, fingerprint(options, *map(read_text, tables)), [path for path, _ in inputs])
    return Source(corpus.lower(), folder, partial(plug_in.function("read", options), folder, *tables), version)


def _is_lab(corpus: str) -> bool:
    """A bare word is a corpus's name, unless only a file has that name."""
    return (Path(corpus).is_file() or not corpus.isidentifier()) and corpus not in corpus_names()


def _open_lab(path: Path, folder: Path, assignments: Sequence[str]) -> Source:
    if not path.is_file():
        known = ", ".join(corpus_names())
        raise AaitkError(f"{path} is neither a YAML file nor a known corpus ({known}); check the name")
    if assignments:
        raise AaitkError(f"--set {assignments[0]}: the settings of this corpus are in {path}; edit that")
    settings = load_settings(path, LabSettings)
    version = _version(lab, settings.model_dump_json(exclude_unset=True), lab.input_files(settings, folder))
    return Source(settings.name, folder, partial(lab.read, settings, folder), version)


def _version(reader: ModuleType, settings: str, files: list[Path]) -> str:
    stats = [(str(path), path.stat()) for path in files if path.exists()]
    stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return fingerprint(code_key(reader.__name__), settings, stamps)
