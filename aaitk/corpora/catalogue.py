"""The known corpora: each is the file of its name in this package, or a user's own.

Such a file has `CORPUS`, a `CorpusInfo`, and `read(folder)`, which yields `Utterance`s. For stage 0 it also has
`RECORDINGS`, a regular expression for the end of a recording's path, and `DOWNLOAD`: a `Download`, or else a
sentence that says how to get the corpus. `INPUTS` is such an expression for every file that `read` opens; without it,
a change to any file in the folder counts as a change to the corpus. `CREDIT` is a sentence for the card of a
published model, where the corpus's licence asks for one.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from urllib.parse import quote

from aaitk.config.plug_ins import CORPUS, find, names
from aaitk.errors import AaitkError


@dataclass(frozen=True)
class Download:
    terms: str
    page: str  # where a person finds the files
    url: str  # of any one file, with {} for its name
    archives: tuple[str, ...]  # .zip or .tar.gz files; with none, every zip of the Zenodo record
    members: str  # a regular expression for the end of a wanted member's path
    licence: str | None = None  # a file to show first
    documents: tuple[str, ...] = ()  # other files to keep beside the archives
    needs_agreement: bool = False  # to `terms`, before anything is fetched

    def url_of(self, name: str) -> str:
        return self.url.replace("{}", quote(name))


def corpus_names() -> list[str]:
    return names(CORPUS)


def credit_for(name: str) -> str | None:
    """`name` comes from a model file, so only the toolkit's own corpora are looked up."""
    is_ours = name.isidentifier() and Path(__file__).with_name(f"{name}.py").is_file()
    return getattr(importlib.import_module(f"aaitk.corpora.{name}"), "CREDIT", None) if is_ours else None


def corpus_module(name: str) -> ModuleType:
    module = find(CORPUS, name).module
    if not hasattr(module, "CORPUS"):
        raise AaitkError(f"{module.__file__} has no CORPUS; add one, or if it is no corpus, begin its name with _")
    return module
