"""The corpora that can be prepared, by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aaitk.corpora import demo, ieee_ema, mocha_timit, sait_ema, stem_e2va, usc_timit
from aaitk.corpora.files import corpus_files
from aaitk.corpora.utterance import Utterance
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint

# Raise this when a reader's output changes, so that work folders prepare their corpora again.
FORMAT_VERSION = 1

READERS: dict[str, Callable[[Path], Iterator[Utterance]]] = {
    "demo": demo.read,
    "ieee_ema": ieee_ema.read,
    "mocha_timit": mocha_timit.read,
    "sait_ema": sait_ema.read,
    "stem_e2va": stem_e2va.read,
    "usc_timit": usc_timit.read,
}


@dataclass(frozen=True)
class Source:
    """A corpus, ready to be read."""

    name: str
    folder: Path
    read: Callable[[], Iterator[Utterance]]
    version: str  # changes with any of its files

    def with_named_speakers(self) -> "Source":
        """The same corpus with its name before each speaker's, so that they collide with no other corpus's."""

        def read() -> Iterator[Utterance]:
            for utterance in self.read():
                person = utterance.person or utterance.speaker
                yield replace(utterance, speaker=f"{self.name}_{utterance.speaker}", person=f"{self.name}_{person}")

        return Source(self.name, self.folder, read, fingerprint(self.version, "named"))


def open_source(corpus: str, folder: Path, transcripts: Path | None = None) -> Source:
    folder = folder.resolve()
    if transcripts and corpus != "stem_e2va":
        raise AaitkError(f"--transcripts is for stem_e2va; {corpus} has its transcripts in its folder")
    if corpus not in READERS:
        raise AaitkError(f"there is no corpus {corpus!r}; name a YAML file or one of {', '.join(READERS)}")
    version = _version(corpus, folder, [transcripts.resolve()] if transcripts else [])
    if transcripts:
        return Source(corpus, folder, lambda: stem_e2va.read(folder, transcripts), version)
    return Source(corpus, folder, lambda: READERS[corpus](folder), version)


def _version(settings: str, folder: Path, other_files: list[Path]) -> str:
    files = [(str(path), path.stat()) for path in corpus_files(folder) + other_files if path.exists()]
    return fingerprint(FORMAT_VERSION, settings, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files])
