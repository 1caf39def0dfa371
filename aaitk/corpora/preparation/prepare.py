"""Stage 1: from corpora to the data directories of a split, and again when a corpus has changed."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial, reduce
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from pydantic import BaseModel

from aaitk.config.lab import LabSettings
from aaitk.config.loading import load_settings, validate
from aaitk.config.lookup import assignment, merge
from aaitk.config.plug_ins import CORPUS, find
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.corpora.files import matching
from aaitk.corpora.preparation import lab
from aaitk.corpora.preparation.writer import write_corpus
from aaitk.corpora.splits import NOBODY, Split
from aaitk.corpora.utterance import Utterance
from aaitk.data.directory import DataDir, format_table, remove_tables, table_files
from aaitk.data.sets import combine
from aaitk.data.validate import back_up
from aaitk.errors import AaitkError, counted, logger
from aaitk.io.atomic import write_text
from aaitk.io.derived import build_once, fingerprint, locked
from aaitk.io.source_code import VERSIONS, code_key
from aaitk.io.table import read_table
from aaitk.io.text import read_text

# Checks a data directory, and leaves its report and an utt2masked table in the second folder.
QualityCheck = Callable[[Path, Path], None]

SHELF = "files"  # in corpora/: the EMA and the copies of audio, named by their content
LEDGER = ".prepared"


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


class Ledger(BaseModel, defer_build=True):
    """What stage 1 last wrote in a folder of data directories, so that it replaces its own work and nobody else's."""

    version: str | None = None  # of the corpora and the options; None while the sets are being replaced
    split: str | None = None
    sets: dict[str, str] = {}  # a hash of each one's tables
    stores: list[str] = []  # the folders in corpora/ that the sets were taken from
    request: Order | None = None

    @classmethod
    def load(cls, data_dir: Path) -> "Ledger":
        return cls.model_validate_json(path.read_bytes()) if (path := data_dir / LEDGER).exists() else cls()

    def save(self, data_dir: Path) -> None:
        write_text(data_dir / LEDGER, self.model_dump_json())

    def replace_sets(self, data_dir: Path, sets: dict[str, DataDir], keep_edits: bool) -> dict[str, str]:
        """Writes `sets`, removes the earlier ones and gives the hashes. Tables that a user changed are backed up first.

        A set that comes out as it did last time is left alone, with any edits.
        """
        hashes = {name: _hash_of_tables(data) for name, data in sets.items()}
        same = {name for name, _ in hashes.items() & self.sets.items() if (data_dir / name / "utt2spk").exists()}
        outdated = [data_dir / name for name in sorted({*self.sets, *sets} - (same if self.version else set()))]
        edited = [folder for folder in outdated if _hash(folder) not in (None, self.sets.get(folder.name))]
        if edited and keep_edits:
            raise AaitkError(
                f"{edited[0]} was edited, and its corpus has changed since; "
                "run from --stage 1, which remakes the set and keeps your tables in .backup"
            )
        # Noted first, so that the run after a killed one knows all that it has to replace.
        Ledger(sets=dict.fromkeys(sets, "") | self.sets, request=self.request).save(data_dir)
        for folder in outdated:
            if folder in edited:
                logger.warning("%s was not as stage 1 left it; its tables are kept in %s", folder, back_up(folder))
            if folder.name in sets:
                sets[folder.name].write(folder)
            elif _hash(folder):
                remove_tables(folder)
        return hashes


def prepare(order: Order, data_dir: Path, check: QualityCheck, keep_edits: bool = False) -> None:
    sources, split, data_dir = order.sources(), order.split, data_dir.resolve()
    if len({source.name for source in sources}) < len(sources):
        raise AaitkError("two of the corpora have the same name; give each once, or change `name` in its YAML")
    names = _store_names(sources)
    stores, last = [data_dir / "corpora" / name for name in names], Ledger.load(data_dir)
    version = fingerprint(list(map(str, stores)), order.pooled, asdict(split), order.set)
    needed = [*stores, *(data_dir / name / "utt2spk" for name in last.sets)]
    if last.version == version and all(map(Path.exists, needed)):
        logger.info("%s is up to date", data_dir)
        return
    with locked(data_dir):
        for source, store in zip(sources, stores, strict=True):
            build_once(store, partial(_store, source, check))
        corpora = [DataDir.load(store / "tables") for store in stores]
        chosen, everything = split.sets_of(corpora[: order.pooled], corpora[order.pooled :]), combine(corpora)
        sets = {name: everything.subset(utterances) for name, utterances in sorted(chosen.items())}
        last = Ledger.load(data_dir)  # the run that held the lock may have changed it
        for folder in filter(Path.exists, (data_dir / name for name in (*sets, *last.sets))):
            if any(folder.samefile(source.folder) for source in sources):
                raise AaitkError(f"{folder} holds the corpus, and cannot be a set too; choose another DATA_DIR")
        hashes = last.replace_sets(data_dir, sets, keep_edits)
        Ledger(version=version, split=split.by, sets=hashes, stores=names, request=order).save(data_dir)
    for name, part in sets.items():
        counts = counted(len(part.utterances), "utterance"), counted(len(part.spk2utt), "speaker")
        logger.info("%s: %s, %s", data_dir / name, *counts)
    expected = ("train", "valid") if NOBODY in split.test_speakers else ("train", "valid", "test")
    if missing := [name for name in expected if name not in sets]:
        remedy = "or, only to try the later stages, give run.sh --train-set all --valid-set all --test-sets all"
        logger.warning("The split by %s leaves no %s set. Add recordings; %s", split.by, " or ".join(missing), remedy)


def prepare_again_if_changed(data_dir: Path, check: QualityCheck) -> None:
    """Before a later stage: repeat stage 1 as it was last run, if a corpus or the code that reads it has changed."""
    last = Ledger.load(data_dir)
    if last.request and last.request.is_at_hand() and last.stores != _store_names(last.request.sources()):
        logger.info("The corpus, or the code that reads it, has changed since stage 1, which is therefore run again")
        prepare(last.request, data_dir, check, keep_edits=True)


def require_made_with(data_dir: Path, split: str, assignments: Sequence[str]) -> None:
    """Later stages would otherwise pass off the scores of one split, or one setting of the corpus, as another's."""
    made = (last := Ledger.load(data_dir)).split
    if made and split not in ("", made) and (made, split) != ("loso", "text"):  # the folds come beside that split
        raise AaitkError(f"{data_dir} holds the split '{made}', not '{split}'; give --split {made}, or run stage 1")
    if lacking := [each for each in assignments if not last.request or each not in last.request.set]:
        raise AaitkError(
            f"{data_dir} was not made with corpus.{lacking[0]}; run from stage 1, "
            'with a local/data.sh that gives `aaitk prepare` "${prepare_options[@]}"'
        )


def require_current(data_dir: Path, names: Iterable[str]) -> None:
    """A set that a user made from stage 1's would go on pointing to the EMA and audio as they then were."""
    made, shelf = Ledger.load(data_dir).sets, data_dir.resolve() / "corpora" / SHELF
    for name, table in product(sorted(set(names) - made.keys()), ("ema.scp", "wav.scp")):
        paths = data_dir / name / table, data_dir / "all" / table
        if "all" in made and all(map(Path.exists, paths)):
            own, current = map(read_table, paths)
            if any(Path(place).parent == shelf and place != current.get(key, place) for key, place in own.items()):
                raise AaitkError(f"{data_dir / name} holds the corpus as it was before it changed; make the set again")


def open_source(corpus: str, folder: Path, transcripts: str = "", assignments: Sequence[str] = ()) -> Source:
    """`corpus` is a known corpus's name, or the path of a lab's YAML."""
    module = None if _is_lab(corpus) else corpus_module(corpus)
    if transcripts and not hasattr(module, "TRANSCRIPTS"):
        raise AaitkError(f"--transcripts is only for a corpus whose recipe supplies them; leave it out for {corpus}")
    if module is None:
        if not (path := Path(corpus)).is_file():
            known = ", ".join(corpus_names())
            raise AaitkError(f"{path} is neither a YAML file nor a known corpus ({known}); check the name")
        if assignments:
            raise AaitkError(f"--set {assignments[0]}: the settings of this corpus are in {path}; edit that")
        settings = load_settings(path, LabSettings)
        version = _version(lab, settings.model_dump_json(exclude_unset=True), lab.input_files(settings, folder))
        return Source(settings.name, folder, partial(lab.read, settings, folder), version)
    plug_in, given = find(CORPUS, corpus), reduce(merge, map(assignment, assignments), dict[str, object]())
    options = validate(given, plug_in.schema, " --set ".join([corpus, *assignments])).model_dump(mode="json")
    tables = [Path(transcripts or module.TRANSCRIPTS)] if hasattr(module, "TRANSCRIPTS") else []
    inputs = matching(folder, getattr(module, "INPUTS", "[^/]+") + r"|lexicon\.txt")
    version = _version(module, fingerprint(options, *map(read_text, tables)), [path for path, _ in inputs])
    return Source(corpus.lower(), folder, partial(plug_in.function("read", options), folder, *tables), version)


def _is_lab(corpus: str) -> bool:
    """A bare word is a corpus's name, unless only a file has that name."""
    return (Path(corpus).is_file() or not corpus.isidentifier()) and corpus not in corpus_names()


def _version(reader: ModuleType, settings: str, files: list[Path]) -> str:
    stats = [(str(path), path.stat()) for path in files if path.exists()]
    stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return fingerprint(code_key(reader.__name__), settings, stamps)


def _store_names(sources: Sequence[Source]) -> list[str]:
    return [f"{source.name}-{fingerprint(source.version, VERSIONS['data'])}" for source in sources]


def _store(source: Source, check: QualityCheck, store: Path) -> None:
    tables = store / "tables"
    shutil.rmtree(tables, ignore_errors=True)
    write_corpus(source.read(), tables, store.with_name(SHELF))
    if (source.folder / "lexicon.txt").is_file():
        shutil.copyfile(source.folder / "lexicon.txt", tables / "lexicon.txt")
    if (tables / "ema.scp").exists():
        check(tables, store / "quality")
        shutil.copyfile(store / "quality" / "utt2masked", tables / "utt2masked")


def _hash(folder: Path) -> str | None:
    texts = {path.name: path.read_text(encoding="latin-1") for path in table_files(folder)}
    return fingerprint(texts) if texts else None


def _hash_of_tables(data: DataDir) -> str:
    """What `_hash` will give once they are written."""
    texts = {name: format_table(name, table) for name, table in data.tables.items()}
    return fingerprint({name: text.encode().decode("latin-1") for name, text in texts.items()})
