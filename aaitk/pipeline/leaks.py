"""What a split holds out would be scored as unseen, so its EMA must not come in by a copy or through a model."""

from collections.abc import Callable, Iterable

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


def require_unmet(name: str, card: ModelCard, train: DataDir, scored: Iterable[DataDir], remedy: str) -> None:
    """By the names of the speakers and texts that the model has learnt."""
    met: dict[tuple[str, str], set[str]] = {}  # the texts of each speaker
    for source in (*card.lineage, *card.guided_by):
        for speaker in source.speakers:
            met.setdefault(_identity(source.corpus, speaker), set()).update(source.texts)
    trained = set(text_marks(train, train.utterances).values())
    for data in scored:
        unseen, marks = unseen_speakers(data, train), text_marks(data, data.utterances)
        for speaker, utterances in data.spk2utt.items():
            known = _identities(data, speaker) & met.keys()
            if known and speaker in unseen:
                raise AaitkError(f"{name} has learnt from {speaker}, whom {data.where()} holds out as unseen; {remedy}")
            read = {text for each in known for text in met[each]} - trained
            if leaked := next((each for each in utterances if marks[each] in read), None):
                raise AaitkError(f"{name} has learnt from {leaked}, whose text {data.where()} holds out; {remedy}")


def require_unheard(
    name: str,
    card: ModelCard,
    train: DataDir,
    scored: Iterable[DataDir],
    corpus: DataDir | None,
    marks: Marks,
    remedy: str,
) -> None:
    """By the sound of the recordings that it has learnt. Any of a held-out speaker's in the corpus gives them away."""
    heard = [each for source in (*card.lineage, *card.guided_by) for each in source.sounds]
    for data in scored if heard else ():
        held_out = {each: mark for each, mark in marks(data).items() if each not in train.utt2spk}
        if corpus:
            unseen = set(map(data.person, unseen_speakers(data, train)))
            held_out |= {
                each: mark for each, mark in marks(corpus).items() if corpus.person(corpus.utt2spk[each]) in unseen
            }
        if found := copies(held_out, heard):
            raise AaitkError(
                f"{name} has learnt from the recording {min(found)}, perhaps under another name, "
                f"and {data.where()} holds that or its speaker out; {remedy}"
            )


def require_no_copies(train: DataDir, scored: DataDir, marks: Marks) -> None:
    """An utterance that is in both sets under its own name is the user's choice, and the scores say so."""
    held_out = {each: mark for each, mark in marks(scored).items() if each not in train.utt2spk}
    for copy, number in copies(held_out, marks(train).values()).items():
        raise AaitkError(
            f"{copy} in {scored.where()} has the same sound as {list(marks(train))[number]} in {train.where()}, "
            "so it would be scored after being trained on; take one of the two out of the corpus"
        )
