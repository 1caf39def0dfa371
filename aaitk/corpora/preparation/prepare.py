"""Stage 1: from corpora to the data directories of a split."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path

from aaitk.corpora.preparation.ledger import Ledger
from aaitk.corpora.preparation.sources import Order, Source
from aaitk.corpora.preparation.writer import write_corpus
from aaitk.corpora.splits import NOBODY
from aaitk.data.directory import DataDir
from aaitk.data.sets import combine
from aaitk.errors import AaitkError, counted, logger
from aaitk.io.derived import build_once, fingerprint, locked
from aaitk.io.source_code import VERSIONS
from aaitk.io.table import read_table

# Checks a data directory, and leaves its report and an utt2masked table in the second folder.
QualityCheck = Callable[[Path, Path], None]

SHELF = "files"  # in corpora/: the EMA and the copies of audio, named by their content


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


def require_current(data_dir: Path, names: Iterable[str]) -> None:
    """A set that a user made from stage 1's would go on pointing to the EMA and audio as they then were."""
    made, shelf = Ledger.load(data_dir).sets, data_dir.resolve() / "corpora" / SHELF
    for name, table in product(sorted(set(names) - made.keys()), ("ema.scp", "wav.scp")):
        paths = data_dir / name / table, data_dir / "all" / table
        if "all" in made and all(map(Path.exists, paths)):
            own, current = map(read_table, paths)
            if any(Path(place).parent == shelf and place != current.get(key, place) for key, place in own.items()):
                raise AaitkError(f"{data_dir / name} holds the corpus as it was before it changed; make the set again")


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
