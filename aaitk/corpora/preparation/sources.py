"""Opening a corpus, by its name or its YAML, and telling when it has changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from types import ModuleType

from aaitk.config.lab import LabSettings
from aaitk.config.loading import assignment, load_settings, merge, validate
from aaitk.config.plug_ins import CORPUS, find
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.corpora.files import matching
from aaitk.corpora.lab import corpus as lab
from aaitk.corpora.utterance import Utterance
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.io.source_code import code_key
from aaitk.io.text import read_text


@dataclass(frozen=True)
class Source:
    """A corpus, ready to be read."""

    name: str
    folder: Path
    read: Callable[[], Iterator[Utterance]]
    version: str  # changes with any file that is read, and with the reader's code
    origin: str  # the corpus's name, or the full path of its YAML
    transcripts: Path | None = None  # if they were given in place of the recipe's
    assignments: tuple[str, ...] = ()  # key=value, for the reader's own settings

    def with_named_speakers(self) -> "Source":
        """The same corpus with its name before each speaker's, so that they collide with no other corpus's."""

        def read() -> Iterator[Utterance]:
            for utterance in self.read():
                person = utterance.person or utterance.speaker
                yield replace(utterance, speaker=f"{self.name}_{utterance.speaker}", person=f"{self.name}_{person}")

        return replace(self, read=read, version=fingerprint(self.version, "named"))


def open_source(corpus: str, folder: Path, transcripts: Path | None = None, assignments: Sequence[str] = ()) -> Source:
    """`corpus` is a known corpus's name, or the path of a lab's YAML."""
    folder = folder.resolve()
    module = None if _is_lab(corpus) else corpus_module(corpus)
    if transcripts and not hasattr(module, "TRANSCRIPTS"):
        raise AaitkError(f"--transcripts is only for a corpus whose recipe supplies them; leave it out for {corpus}")
    if module is None:
        if assignments:
            raise AaitkError(f"--set {assignments[0]}: the settings of this corpus are in {corpus}; edit that")
        return _open_lab(Path(corpus), folder)
    corpus = corpus.lower()
    plug_in, given = find(CORPUS, corpus), reduce(merge, map(assignment, assignments), dict[str, object]())
    options = validate(given, plug_in.schema, " --set ".join([corpus, *assignments])).model_dump(mode="json")
    tables = [transcripts or module.TRANSCRIPTS] if hasattr(module, "TRANSCRIPTS") else []
    read = partial(plug_in.function("read", options), folder, *tables)
    inputs = matching(folder, getattr(module, "INPUTS", "[^/]+") + r"|lexicon\.txt")
    version = _version(module, fingerprint(options, *map(read_text, tables)), [path for path, _ in inputs])
    return Source(corpus, folder, read, version, corpus, transcripts and transcripts.absolute(), tuple(assignments))


def _is_lab(corpus: str) -> bool:
    """A bare word is a corpus's name, unless only a file has that name."""
    return corpus not in corpus_names() and (Path(corpus).is_file() or not corpus.isidentifier())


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
