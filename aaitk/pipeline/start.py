"""The trained model that a system starts from (`train.init`), and keeping held-out EMA unknown to it."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aaitk.config.design import Design
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError, about
from aaitk.inference.card import ModelCard, text_marks
from aaitk.inference.lookup import START_WEIGHTS, find_model
from aaitk.io.derived import file_sha256
from aaitk.training.start_weights import needed_changes

if TYPE_CHECKING:
    from aaitk.inference.model import Model

AUTO = "auto"


class Start(NamedTuple):
    name: str
    model: "Model"
    key: str  # of its content


def find_start(name: str | None, system: Design) -> Start | None:
    """`auto` is whichever shipped model fits, if one does. A model that is named must fit."""
    if name is None:
        return None
    if name.lower() == AUTO:
        shipped = (_opened(each, find_model(each)) for each in START_WEIGHTS)
        return next((each for each in shipped if not needed_changes(each.model.card.system, system)), None)
    with about("train.init"):
        start = _opened(name, find_model(name))
    if changes := needed_changes(start.model.card.system, system):
        options = " ".join(f"--set {shlex.quote(each)}" for each in changes)
        raise AaitkError(f"train.init: {name} has another architecture; to start from it, give {options}")
    return start


def _opened(name: str, path: Path) -> Start:
    from aaitk.inference.exported import EXPORTED_SUFFIX
    from aaitk.inference.model import Model

    if path.suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{path} is an export, which cannot be trained; give the .safetensors that it came from")
    return Start(name, Model.load(path), file_sha256(path))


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
    """What the split holds out would be scored as unseen, so its EMA must not come in through a model."""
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
