"""Opening a corpus, by its name or its YAML, and telling when it has changed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType

from aaitk.config.lab import LabSettings
from aaitk.config.loading import load_settings
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.corpora.files import matching
from aaitk.corpora.lab import corpus as lab
from aaitk.corpora.utterance import Utterance
from aaitk.errors import AaitkError
from aaitk.io.text import read_text
from aaitk.storage.derived import fingerprint
from aaitk.storage.source_code import code_key


@dataclass(frozen=True)
class Source:
    """A corpus, ready to be read."""

    name: str
    folder: Path
    read: Callable[[], Iterator[Utterance]]
    version: str  # changes with any file that is read, and with the reader's code
    origin: str  # the corpus's name, or the full path of its YAML
    transcripts: Path | None = None  # if they were given in place of the recipe's

    def with_named_speakers(self) -> "Source":
        """The same corpus with its name before each speaker's, so that they collide with no other corpus's."""

        def read() -> Iterator[Utterance]:
            for utterance in self.read():
                person = utterance.person or utterance.speaker
                yield replace(utterance, speaker=f"{self.name}_{utterance.speaker}", person=f"{self.name}_{person}")

        return replace(self, read=read, version=fingerprint(self.version, "named"))


def open_source(corpus: str, folder: Path, transcripts: Path | None = None) -> Source:
    """`corpus` is a known corpus's name, or the path of a lab's YAML."""
    folder = folder.resolve()
    module = corpus_module(corpus) if corpus in corpus_names() else None
    if module and hasattr(module, "TRANSCRIPTS"):
        table = transcripts or module.TRANSCRIPTS
        read, settings = partial(module.read, folder, table), read_text(table)
    elif transcripts:
        raise AaitkError(f"--transcripts is only for a corpus whose recipe supplies them; leave it out for {corpus}")
    elif module:
        read, settings = partial(module.read, folder), ""
    else:
        return _open_lab(Path(corpus), folder)
    inputs = matching(folder, getattr(module, "INPUTS", "[^/]+") + r"|lexicon\.txt")
    version = _version(module, settings, [path for path, _ in inputs])
    return Source(corpus, folder, read, version, corpus, transcripts.absolute() if transcripts else None)


def _open_lab(path: Path, folder: Path) -> Source:
    if not path.is_file():
        known = ", ".join(corpus_names())
        raise AaitkError(f"{path} is neither a YAML file nor a known corpus ({known}); check the name")
    settings = load_settings(path, LabSettings)
    version = _version(lab, settings.model_dump_json(exclude_unset=True), lab.input_files(settings, folder))
    return Source(settings.name, folder, partial(lab.read, settings, folder), version, str(path.absolute()))


def _version(reader: ModuleType, settings: str, files: list[Path]) -> str:
    stats = [(str(path), path.stat()) for path in files if path.exists()]
    stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return fingerprint(code_key(reader.__name__), settings, stamps)
