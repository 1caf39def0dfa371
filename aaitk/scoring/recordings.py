"""The recordings in whatever a user names, and which of two sides' recordings are the same."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from aaitk.io.text import composed
from aaitk.io.trajectory_files import as_key

logger = logging.getLogger(__name__)

Content = TypeVar("Content")
Other = TypeVar("Other")
ERROR_BARS = "deviations.ark"  # beside stage 7's predictions


@dataclass(frozen=True, eq=False)
class Recording(Generic[Content]):
    """One recording's trajectories, audio or labels, read when they are wanted."""

    name: str
    read: Callable[[], Content]
    file: Path | None = None  # if it has one to itself
    talker: str = ""
    text: str = ""  # what tells its prompt from others
    synthetic: bool = False

    def __str__(self) -> str:
        return str(self.file or self.name)

    @property
    def spellings(self) -> list[str]:
        """The most telling first. A recipe's key is `<speaker>-<stem>`, and `invert` may write `<folder>-<stem>`."""
        if not self.file:
            return [_key(self.name)]
        owners = (self.talker, *(folder.name for folder in self.file.absolute().parents[:2]))
        return [*(_key(f"{owner}-{self.file.stem}") for owner in owners if owner), _key(self.file.stem)]

    @property
    def without_speaker(self) -> list[str]:
        name = _key(self.file.stem if self.file else self.name)
        bare = name.removeprefix(_key(f"{self.talker}-")) if self.talker else name.partition("-")[2]
        return [bare] if bare not in ("", name) else []


def _key(name: str) -> str:
    return as_key(composed(name)).replace("/", "-").casefold()


@dataclass
class Pairing(Generic[Content, Other]):
    pairs: dict[Recording[Content], Recording[Other]] = field(default_factory=dict)
    ambiguous: set[Recording[Content]] = field(default_factory=set)


def paired(ours: Sequence[Recording[Content]], theirs: Sequence[Recording[Other]]) -> Pairing[Content, Other]:
    """By a name that only one recording on each side has. At most one of the two may drop its speaker for that."""
    found: Pairing[Content, Other] = Pairing()
    owners = _owners([*ours, *theirs])
    our_owners, their_owners = ({name for each in side for name in owners[each]} for side in (ours, theirs))
    for our_names, their_names in (
        ("spellings", "spellings"),
        ("spellings", "without_speaker"),
        ("without_speaker", "spellings"),
    ):
        here, there = _index(ours, our_names), _index(theirs, their_names)
        taken = set(found.pairs.values())
        for recording in (each for each in ours if each not in found.pairs):
            for name in filter(there.__contains__, getattr(recording, our_names)):
                other, *more = there[name]
                # An owner that one of the two lacks, though other recordings on its side have it.
                own, others = owners[recording], owners[other]
                are_strangers = (own - others) & their_owners or (others - own) & our_owners
                if more or len(here[name]) > 1:
                    found.ambiguous.add(recording)
                elif other not in taken and not are_strangers:
                    found.pairs[recording] = other
                    taken.add(other)
                    break
    found.ambiguous -= found.pairs.keys()
    return found


def _owners(recordings: Sequence[Recording]) -> dict[Recording, set[str]]:
    """What may name each one's talker: the start of its name, and its nearest folders, unless all lie in them."""
    folders = {each: each.file.absolute().parents if each.file else () for each in recordings}
    common = set.intersection(*map(set, folders.values())) if folders else set()
    owners = {}
    for each, above in folders.items():
        start = _key(each.file.stem if each.file else each.name).split("-")[:-1][:1]
        names = each.talker, *start, *(folder.name for folder in above[:2] if folder not in common)
        owners[each] = {_key(name) for name in names if name}
    return owners


def _index(recordings: Iterable[Recording[Content]], kind: str) -> dict[str, list[Recording[Content]]]:
    index = defaultdict(list)
    for recording in recordings:
        for name in dict.fromkeys(getattr(recording, kind)):
            index[name].append(recording)
    return dict(index)
