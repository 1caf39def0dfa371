"""Stage 1: from corpora to the data directories of a split."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from aaitk.corpora import splits
from aaitk.corpora.ledger import Ledger
from aaitk.corpora.sources import Source
from aaitk.corpora.writer import write_corpus
from aaitk.data.combine import combine
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.io.derived import build_once, fingerprint, locked
from aaitk.plural import counted

logger = logging.getLogger(__name__)

# Checks a data directory, and leaves its report and an utt2masked table in the second folder.
QualityCheck = Callable[[Path, Path], None]

NOBODY = "none"  # in place of speakers' names


@dataclass(frozen=True)
class Split:
    by: str = "text"  # text, speaker or loso
    valid_speakers: tuple[str, ...] = ()
    test_speakers: tuple[str, ...] = ()
    allow_absent: bool = False  # a recipe's usual speakers may be missing from a part of its corpus


def prepare(
    pooled: Sequence[Source], unseen: Sequence[Source], split: Split, data_dir: Path, check: QualityCheck
) -> None:
    """Split each `pooled` corpus and join the parts; make `test_<corpus>` of each `unseen` one."""
    sources = [pooled[0], *(source.with_named_speakers() for source in (*pooled[1:], *unseen))]
    if len({source.name for source in sources}) < len(sources):
        raise AaitkError("two of the corpora have the same name; give each once, or change `name` in its YAML")
    data_dir = data_dir.resolve()
    stores = [data_dir / "corpora" / f"{source.name}-{source.version}" for source in sources]
    version = fingerprint([str(store) for store in stores], len(pooled), asdict(split))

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
        Ledger(version, split.by, Ledger.load(data_dir).replace_sets(data_dir, sets)).save(data_dir)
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


def _store(source: Source, check: QualityCheck, store: Path) -> None:
    tables = store / "tables"
    shutil.rmtree(tables, ignore_errors=True)
    write_corpus(source.read(), store)
    if (source.folder / "lexicon.txt").is_file():
        shutil.copyfile(source.folder / "lexicon.txt", tables / "lexicon.txt")
    check(tables, store / "quality")
    shutil.copyfile(store / "quality" / "utt2masked", tables / "utt2masked")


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
