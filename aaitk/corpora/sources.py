"""The corpora that can be prepared, by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from aaitk.config.lab import LabSettings
from aaitk.config.loading import load_settings
from aaitk.corpora import demo, ieee_ema, mocha_timit, sait_ema, stem_e2va, usc_timit
from aaitk.corpora.files import corpus_files
from aaitk.corpora.lab import corpus as lab
from aaitk.corpora.utterance import Utterance
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.io.text import read_text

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
    """`corpus` is a name in READERS, or the path of a lab's YAML."""
    folder = folder.resolve()
    if transcripts and corpus != "stem_e2va":
        raise AaitkError(f"--transcripts is only for stem_e2va; leave it out for {corpus}")
    if corpus not in READERS:
        return _open_lab(Path(corpus), folder)
    files = corpus_files(folder)
    if corpus == "stem_e2va":
        table = transcripts or stem_e2va.TRANSCRIPTS
        return Source(corpus, folder, partial(stem_e2va.read, folder, table), _version(read_text(table), files))
    return Source(corpus, folder, partial(READERS[corpus], folder), _version("", files))


def _open_lab(path: Path, folder: Path) -> Source:
    if not path.is_file():
        raise AaitkError(f"{path} is neither a YAML file nor a known corpus ({', '.join(READERS)}); check the name")
    settings = load_settings(path, LabSettings)
    version = _version(settings.model_dump_json(exclude_unset=True), lab.input_files(settings, folder))
    return Source(settings.name, folder, partial(lab.read, settings, folder), version)


def _version(settings: str, files: list[Path]) -> str:
    stats = [(str(path), path.stat()) for path in files if path.exists()]
    return fingerprint(FORMAT_VERSION, settings, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])
