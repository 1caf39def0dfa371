"""What a split holds out would be scored as unseen, so its EMA must not come in by a copy or through a model."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path

from aaitk.audio.marks import copies, mark_of
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.inference.card import ModelCard, text_marks
from aaitk.io.derived import build_once
from aaitk.io.table import read_table, write_table
from aaitk.pipeline.experiment import AUDIO_TABLES, Experiment


def require_no_leak(experiment: Experiment) -> None:
    for data in experiment.held_out if experiment.system.targets.measured else ():
        train = experiment.data(experiment.train_set)
        trained = marks(train, experiment.work_dir)
        for copy, number in copies(_held_out_marks(experiment, data), trained.values()).items():
            raise AaitkError(
                f"{copy} in {data.where()} has the same sound as {list(trained)[number]} in {train.where()}, "
                "so it would be scored after being trained on; take one of the two out of the corpus"
            )
    if start := experiment.start_of(experiment.system):
        require_unmet(experiment, start.name, start.model.card, "give train.init a model that has not")
    if guide := experiment.guide:
        require_unmet(experiment, guide.name, guide.model.card, "give guide.model one that has not")


def require_unmet(experiment: Experiment, name: str, card: ModelCard, remedy: str) -> None:
    """Refuses to learn from a model that knows EMA which this split holds out, if that EMA is to be scored."""
    for data in experiment.held_out if experiment.system.targets.measured else ():
        train = experiment.data(experiment.train_set)
        for leak in chain(named_leaks(card, train, data), _heard_leaks(card, experiment, data)):
            raise AaitkError(f"{name} has learnt from {leak}; {remedy}")


@cache
def marks(data: DataDir, work_dir: Path) -> dict[str, str]:
    """Of each utterance's sound. They are stored speaker by speaker, so that folds share them."""

    def write(part: DataDir, folder: Path) -> None:
        write_table(folder / "utt2mark", {each: mark_of(part.audio(each)) for each in part.utterances})

    store, parts = work_dir / "dump" / "marks", map(data.subset, data.spk2utt.values())
    folders = (build_once(store / part.fingerprint(*AUDIO_TABLES), partial(write, part)) for part in parts)
    return {key: mark for folder in folders for key, mark in read_table(folder / "utt2mark").items()}


def _identity(corpus: str, name: str) -> tuple[str, str]:
    """Stage 1 puts the corpus before its speakers' names when it joins corpora that share one."""
    return corpus, name.removeprefix(f"{corpus}_")


def _identities(data: DataDir, speaker: str) -> set[tuple[str, str]]:
    """Within their corpus, a speaker goes by their own name and by that of the person whose visit it is."""
    return {_identity(data.corpus(speaker).name, name) for name in (speaker, data.person(speaker))}


def unseen_speakers(data: DataDir, train: DataDir) -> list[str]:
    trained = {each for speaker in train.spk2utt for each in _identities(train, speaker)}
    return [speaker for speaker in data.spk2utt if not _identities(data, speaker) & trained]


def named_leaks(card: ModelCard, train: DataDir, data: DataDir) -> Iterator[str]:
    """What the model has learnt that `data` holds out, by the names of its speakers and texts."""
    met: dict[tuple[str, str], set[str]] = defaultdict(set)  # the texts of each speaker
    for source in (*card.lineage, *card.guided_by):
        for speaker in source.speakers:
            met[_identity(source.corpus, speaker)].update(source.texts)
    trained, unseen = {*text_marks(train, train.utterances).values()}, unseen_speakers(data, train)
    texts = text_marks(data, data.utterances)
    for speaker, utterances in data.spk2utt.items():
        if (known := _identities(data, speaker) & met.keys()) and speaker in unseen:
            yield f"{speaker}, whom {data.where()} holds out as unseen"
        read = {text for each in known for text in met[each]} - trained
        yield from (f"{each}, whose text {data.where()} holds out" for each in utterances if texts[each] in read)


def _heard_leaks(card: ModelCard, experiment: Experiment, data: DataDir) -> Iterator[str]:
    """The same by their sound. Any recording of a held-out speaker in the corpus gives them away."""
    if heard := [each for source in (*card.lineage, *card.guided_by) for each in source.sounds]:
        corpus = experiment.data("all") if experiment.has_set("all") else data
        unseen = set(map(data.person, unseen_speakers(data, experiment.data(experiment.train_set))))
        everyone = marks(corpus, experiment.work_dir)
        theirs = {each: mark for each, mark in everyone.items() if corpus.person(corpus.utt2spk[each]) in unseen}
        for each in sorted(copies(_held_out_marks(experiment, data) | theirs, heard)):
            yield f"the recording {each}, perhaps under another name, and {data.where()} holds that or its speaker out"


def _held_out_marks(experiment: Experiment, data: DataDir) -> dict[str, str]:
    """An utterance that is in both sets under its own name is the user's choice, and the scores say so."""
    trained = experiment.data(experiment.train_set).utt2spk
    return {each: mark for each, mark in marks(data, experiment.work_dir).items() if each not in trained}
