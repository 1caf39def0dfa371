"""Stage 1: from corpora to the data directories of a split."""

import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path

from aaitk.corpora import splits
from aaitk.corpora.catalogue import corpus_names
from aaitk.corpora.preparation.ledger import Ledger
from aaitk.corpora.preparation.sources import Source, open_source
from aaitk.corpora.preparation.writer import write_corpus
from aaitk.data.directory import DataDir
from aaitk.data.sets import combine
from aaitk.errors import AaitkError, counted
from aaitk.io.derived import build_once, file_sha256, fingerprint, locked
from aaitk.io.source_code import VERSIONS
from aaitk.io.streams import parse_location
from aaitk.io.table import read_table, write_table

logger = logging.getLogger(__name__)

# Checks a data directory, and leaves its report and an utt2masked table in the second folder.
QualityCheck = Callable[[Path, Path], None]

NOBODY = "none"  # in place of speakers' names
SHELF = "files"  # in corpora/: the EMA and the copies of audio, named by their content


@dataclass(frozen=True)
class Split:
    by: str = "text"  # text, speaker or loso
    valid_speakers: tuple[str, ...] = ()
    test_speakers: tuple[str, ...] = ()
    allow_absent: bool = False  # a recipe's usual speakers may be missing from a part of its corpus


def prepare(
    pooled: Sequence[Source],
    unseen: Sequence[Source],
    split: Split,
    data_dir: Path,
    check: QualityCheck,
    *,
    may_replace_edits: bool = True,
) -> None:
    """Split each `pooled` corpus and join the parts; make `test_<corpus>` of each `unseen` one."""
    sources = _named_apart([*pooled, *unseen])
    if len({source.name for source in sources}) < len(sources):
        raise AaitkError("two of the corpora have the same name; give each once, or change `name` in its YAML")
    data_dir = data_dir.resolve()
    stores = [data_dir / "corpora" / name for name in _store_names(sources)]
    version = fingerprint([str(store) for store in stores], len(pooled), asdict(split), pooled[0].assignments)

    def is_current() -> bool:
        last = Ledger.load(data_dir)
        needed = [*stores, *(data_dir / name / "utt2spk" for name in last.sets)]
        return last.version == version and all(path.exists() for path in needed)

    if is_current():
        logger.info("%s is up to date", data_dir)
        return
    with locked(data_dir):
        if is_current():
            return  # the run that held the lock did the work
        for source, store in zip(sources, stores, strict=True):
            build_once(store, partial(_store, source, check))
        corpora = [DataDir.load(store / "tables") for store in stores]
        chosen = _choose_sets(corpora[: len(pooled)], corpora[len(pooled) :], split)
        everything = combine(corpora)
        sets = {name: everything.subset(utterances) for name, utterances in sorted(chosen.items())}
        last = Ledger.load(data_dir)
        _spare_corpora(sources, [data_dir / name for name in (*sets, *last.sets)])
        if not may_replace_edits and (edited := last.edits_at_risk(data_dir, sets)):
            raise AaitkError(
                f"{edited[0]} was edited, and its corpus has changed since; "
                "run from --stage 1, which remakes the set and keeps your tables in .backup"
            )
        origins = [(each.origin, str(each.folder), str(each.transcripts or "")) for each in (*pooled, *unseen)]
        request = {"corpora": origins, "pooled": len(pooled), "split": asdict(split), "set": pooled[0].assignments}
        written = last.replace_sets(data_dir, sets)
        Ledger(version, split.by, written, [store.name for store in stores], request).save(data_dir)
    for name, part in sets.items():
        counts = counted(len(part.utterances), "utterance"), counted(len(part.spk2utt), "speaker")
        logger.info("%s: %s, %s", data_dir / name, *counts)
    expected = ("train", "valid") if NOBODY in split.test_speakers else ("train", "valid", "test")
    if missing := [name for name in expected if name not in sets]:
        logger.warning(
            "The split by %s leaves no %s set. Add recordings; or, only to try the later stages, "
            "give run.sh --train-set all --valid-set all --test-sets all",
            split.by,
            " or ".join(missing),
        )


def prepare_again_if_changed(data_dir: Path, check: QualityCheck) -> None:
    """Before a later stage: repeat stage 1 as it was last run, if a corpus or the code that reads it has changed."""
    last = Ledger.load(data_dir)
    if last.request is None:
        return
    given: list[Source] = []
    for origin, folder, transcripts in last.request["corpora"]:
        has_reader = origin in corpus_names() or Path(origin).is_file()
        if not (has_reader and all(Path(each).exists() for each in (folder, transcripts) if each)):
            return  # the corpus has been put away, and the data directories are all that there is
        own = () if given else last.assignments  # they are the first corpus's
        given.append(open_source(origin, Path(folder), Path(transcripts) if transcripts else None, own))
    if last.stores != _store_names(_named_apart(given)):
        logger.info("The corpus, or the code that reads it, has changed since stage 1, which is therefore run again")
        pooled, split = last.request["pooled"], Split(**last.request["split"])
        prepare(given[:pooled], given[pooled:], split, data_dir, check, may_replace_edits=False)


def require_current(data_dir: Path, names: Iterable[str]) -> None:
    """A set that a user made from stage 1's would go on pointing to the EMA and audio as they then were."""
    made, shelf = Ledger.load(data_dir).sets, data_dir.resolve() / "corpora" / SHELF
    for name in sorted(set(names) - made.keys()):
        for table in ("ema.scp", "wav.scp"):
            paths = data_dir / name / table, data_dir / "all" / table
            if "all" in made and all(path.exists() for path in paths):
                own, current = map(read_table, paths)
                if any(Path(place).parent == shelf and place != current.get(key, place) for key, place in own.items()):
                    raise AaitkError(
                        f"{data_dir / name} holds the corpus as it was before it changed; make the set again"
                    )


def _spare_corpora(sources: Sequence[Source], folders: Sequence[Path]) -> None:
    for folder in filter(Path.exists, folders):
        if any(folder.samefile(source.folder) for source in sources):
            raise AaitkError(f"{folder} holds the corpus, and cannot be a set too; choose another DATA_DIR")


def _named_apart(sources: Sequence[Source]) -> list[Source]:
    return [sources[0], *(source.with_named_speakers() for source in sources[1:])]


def _store_names(sources: Sequence[Source]) -> list[str]:
    return [f"{source.name}-{fingerprint(source.version, VERSIONS['data'])}" for source in sources]


def _store(source: Source, check: QualityCheck, store: Path) -> None:
    tables = store / "tables"
    shutil.rmtree(tables, ignore_errors=True)
    write_corpus(source.read(), store)
    _shelve(store, store.with_name(SHELF))
    if (source.folder / "lexicon.txt").is_file():
        shutil.copyfile(source.folder / "lexicon.txt", tables / "lexicon.txt")
    if (tables / "ema.scp").exists():
        check(tables, store / "quality")
        shutil.copyfile(store / "quality" / "utt2masked", tables / "utt2masked")


def _shelve(store: Path, shelf: Path) -> None:
    """A file that comes out as it did before keeps its name and its time, so nothing made from it is made again."""

    @cache
    def shelved(file: Path) -> Path:
        digest = file_sha256(file)
        place = shelf / f"{file.stem}-{digest[:12]}{file.suffix}"
        if place.is_file() and file_sha256(place) == digest:
            file.unlink()
            return place
        return file.replace(place)

    shelf.mkdir(exist_ok=True)
    for path in (store / "tables").glob("*.scp"):
        table = read_table(path)
        for key, location in table.items():
            name = parse_location(location).name
            if Path(name).is_relative_to(store):
                table[key] = f"{shelved(Path(name))}{location.removeprefix(name)}"
        write_table(path, table)
    (store / "ema.scp").unlink(missing_ok=True)
    shutil.rmtree(store / "audio", ignore_errors=True)


def _members(corpus: DataDir) -> list[splits.Member]:
    persons, text_sets = corpus.tables["spk2person"], corpus.tables["utt2text_set"]
    return [splits.Member(key, persons[speaker], text_sets[key]) for key, speaker in corpus.utt2spk.items()]


def _choose_sets(pooled: Sequence[DataDir], unseen: Sequence[DataDir], split: Split) -> splits.Sets:
    members = [member for corpus in pooled for member in _members(corpus)]
    valid, test = set(split.valid_speakers) - {NOBODY}, set(split.test_speakers) - {NOBODY}
    if (split.valid_speakers or split.test_speakers) and split.by != "speaker":
        raise AaitkError("--valid-speakers and --test-speakers need --split speaker")
    if both := valid & test:
        raise AaitkError(f"{min(both)} cannot both validate and test; name them once")
    persons = {person for corpus in (*pooled, *unseen) for person in corpus.tables["spk2person"].values()}
    if absent := (valid | test) - persons:
        problem = f"there is no speaker {' or '.join(sorted(absent))}, only {', '.join(sorted(persons))}"
        if not split.allow_absent:
            raise AaitkError(f"{problem}; choose among them with --valid-speakers and --test-speakers")
        logger.warning("The split is not the usual one: %s", problem)

    if split.by == "speaker":
        for corpus in pooled:
            own = set(corpus.tables["spk2person"].values())
            test.update(() if split.test_speakers else splits.spare_for_testing(own - valid - test))
            valid.update(() if split.valid_speakers else splits.spare_for_validating(own - valid - test))
        sets = splits.by_speaker(members, valid, test)
    else:
        sets = splits.by_text(members) | (splits.leave_one_out(members) if split.by == "loso" else {})
    sets["all"] = [member.key for member in members]
    for corpus in unseen:
        name = f"test_{corpus.corpus(next(iter(corpus.spk2utt))).name}"
        for member in _members(corpus):
            sets.setdefault("valid" if member.person in valid else name, []).append(member.key)
    return sets
