"""What a split holds out would be scored as unseen, so its EMA must not come in by a copy or through a model."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from aaitk.audio.marks import copies
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.inference.card import ModelCard, text_marks

Marks = Callable[[DataDir], dict[str, str]]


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


def heard_leaks(card: ModelCard, train: DataDir, data: DataDir, corpus: DataDir, marks: Marks) -> Iterator[str]:
    """The same by their sound. Any recording of a held-out speaker in the `corpus` gives them away."""
    if heard := [each for source in (*card.lineage, *card.guided_by) for each in source.sounds]:
        unseen = set(map(data.person, unseen_speakers(data, train)))
        theirs = {each: mark for each, mark in marks(corpus).items() if corpus.person(corpus.utt2spk[each]) in unseen}
        for each in sorted(copies(_held_out(train, data, marks) | theirs, heard)):
            yield f"the recording {each}, perhaps under another name, and {data.where()} holds that or its speaker out"


def _held_out(train: DataDir, data: DataDir, marks: Marks) -> dict[str, str]:
    """An utterance that is in both sets under its own name is the user's choice, and the scores say so."""
    return {each: mark for each, mark in marks(data).items() if each not in train.utt2spk}


def require_no_copies(train: DataDir, scored: DataDir, marks: Marks) -> None:
    for copy, number in copies(_held_out(train, scored, marks), marks(train).values()).items():
        raise AaitkError(
            f"{copy} in {scored.where()} has the same sound as {list(marks(train))[number]} in {train.where()}, "
            "so it would be scored after being trained on; take one of the two out of the corpus"
        )
