"""What recordings are called, and which entries of a table, or which other recordings, go by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from aaitk.data.name_table import TALKER, read_by_name
from aaitk.data.recording import Recording
from aaitk.errors import AaitkError
from aaitk.io.table import read_table
from aaitk.io.text import composed, fold
from aaitk.io.trajectory_files import as_key

# Such a folder says what its files are, and not whose.
KIND_FOLDER = re.compile(
    r"(wav|audio|sound|flac|pos|ema|mat|csv|tsv|textgrid|label|txt|transcript|out)s?([_ -]?files)?", re.IGNORECASE
)
Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for each in items:
        groups[key(each)].append(each)
    return groups


def _spelt(name: str) -> str:
    """As a Kaldi table has it, with `_` for spaces."""
    return as_key(composed(name)).replace("/", "-")


def _identity(name: str) -> str:
    return _spelt(name).casefold()  # some file systems ignore case


def _folders(recording: Recording) -> list[str]:
    """The nearest first."""
    parts = recording.file.absolute().parent.parts[:0:-1] if recording.file else ()
    return [name for name in parts if name != ".."]


def owning_folders(file: Path, top: Path) -> list[str]:
    """Those between `top` and the file, but for folders of one kind of file."""
    return [name for name in file.parent.relative_to(top).parts if not KIND_FOLDER.fullmatch(name)]


def _subfolders(recording: Recording) -> list[str]:
    file, home = recording.file, recording.home
    return owning_folders(file, home) if file and home and not recording.data else []


def _longer_names(recording: Recording) -> list[str]:
    """With the nearest folder that may name a talker; with all its subfolders; and with its own folder."""
    nearest = [name for name in _folders(recording) if not KIND_FOLDER.fullmatch(name)][:1]
    prefixes = nearest, _subfolders(recording) or nearest, _folders(recording)[:1]
    return ["-".join([*each, recording.stem.replace("/", "-")]) for each in prefixes]


def _choices(recording: Recording, is_one_tree: bool) -> list[str]:
    """The folder that all its namesakes lie under is no part of a name, so a copy of that folder has the same names."""
    stem, longer = recording.stem.replace("/", "-"), _longer_names(recording)
    return [stem, *(stem if is_one_tree and not _subfolders(recording) else name for name in longer)]


def name_apart(recordings: Sequence[Recording]) -> None:
    """A recording is called by its stem. Where that is shared, folders go in front, and at last a number behind.

    Those with audio are named first, and aaitk's own outputs last. So no name depends on what a command needs, or on
    what an earlier one has written.
    """
    groups = grouped(recordings, lambda each: (each.is_output, not each.has_audio, _identity(each.stem)))
    taken: set[str] = set()
    for _, group in sorted(groups.items(), key=lambda item: (*item[0][:2], len(item[1]) > 1)):
        is_one_tree = len({each.home for each in group}) == 1 and any(map(_subfolders, group))
        choices = list(zip(*(_choices(each, is_one_tree) for each in group), strict=True))
        is_free = len(group) == 1 and _identity(group[0].stem) not in taken
        names = choices[0] if is_free else max(choices[1:], key=lambda names: len({*map(_identity, names)}))
        numbers = Counter[str]()
        for each, name in zip(group, names, strict=True):
            each.name = name
            while _identity(each.name) in taken:
                numbers[name] += 1
                each.name = f"{name}-{numbers[name] + 1}"
            taken.add(_identity(each.name))


def _spellings(recording: Recording) -> list[str]:
    """What it may be listed under, the most telling first. A recipe's key is `<speaker>-<stem>`."""
    owners = filter(None, [recording.talker, *_folders(recording)] if recording.file else [])
    names = [_longer_names(recording)[1], *(f"{owner}-{recording.stem}" for owner in owners), recording.stem]
    return list(dict.fromkeys(map(_spelt, [*names, *([recording.file.stem] if recording.file else [])])))


def _without_speaker(recording: Recording) -> list[str]:
    name = _identity(recording.stem)
    bare = name.removeprefix(_identity(f"{recording.talker}-")) if recording.talker else name.partition("-")[2]
    return [bare] if bare not in ("", name) else []


def _mirrored(recording: Recording) -> list[str]:
    """The same for the files of one recording in two trees of the same shape."""
    return [" / ".join([*_subfolders(recording), recording.stem])] if recording.file else []


def _own_name(recording: Recording) -> list[str]:
    return [recording.name or recording.stem]


@dataclass
class Pairing:
    pairs: dict[Recording, Recording] = field(default_factory=dict)
    ambiguous: set[Recording] = field(default_factory=set)


def paired(ours: Sequence[Recording], theirs: Sequence[Recording]) -> Pairing:
    """By a name that only one recording on each side has. At most one of the two may drop its speaker for that."""
    found, owners = Pairing(), _owners([*ours, *theirs])
    known = [set[str]().union(*map(owners.__getitem__, side)) for side in (ours, theirs)]
    # A folder that a whole side lies in, such as that of the outputs, tells none of its recordings from another.
    shared = [
        names.intersection(*map(owners.__getitem__, side)) for names, side in zip(known, (ours, theirs), strict=True)
    ]

    def are_strangers(one: Recording, other: Recording) -> bool:
        """Each has an owner that the other lacks, and one of these owns other recordings on the far side."""
        own, others = owners[one] - owners[other], owners[other] - owners[one]
        return bool((own & known[1] and others - shared[1]) or (others & known[0] and own - shared[0]))

    rounds = (_spellings, _spellings), (_spellings, _without_speaker), (_without_speaker, _spellings)
    for our_names, their_names in ((_own_name, _own_name), (_mirrored, _mirrored), *rounds):
        if len(found.pairs) == min(len(ours), len(theirs)):
            break
        here, there = _index(ours, our_names), _index(theirs, their_names)
        taken = set(found.pairs.values())
        for one in (each for each in ours if each not in found.pairs):
            for name in filter(there.__contains__, map(_identity, our_names(one))):
                other = there[name][0]
                is_named_for_it = our_names is _own_name and one.stem != other.stem
                if len(there[name]) > 1 or len(here[name]) > 1:
                    found.ambiguous.add(one)
                elif other not in taken and (is_named_for_it or not are_strangers(one, other)):
                    found.pairs[one] = other
                    taken.add(other)
                    break
    found.ambiguous -= found.pairs.keys()
    return found


def paired_by_origin(ours: Iterable[Recording], theirs: Sequence[Recording]) -> dict[Recording, Recording]:
    """Several models' predictions of one recording, and its cleaned copy, may each be paired with it."""
    groups = grouped(ours, lambda each: (each.origin.model, each.origin.build, each.origin.cleaned))
    return {one: other for group in groups.values() for one, other in paired(group, theirs).pairs.items()}


def _owners(recordings: Sequence[Recording]) -> dict[Recording, set[str]]:
    """What may name each one's talker: the start of its name, and its nearest folders, unless all lie in them."""
    folders = {each: [above.absolute() for above in each.file.parents[:-1]] if each.file else [] for each in recordings}
    common = set.intersection(*map(set, folders.values())) if folders else set()
    owners = {}
    for each, above in folders.items():
        near = (folder.name for folder in above[:2] if folder not in common and not KIND_FOLDER.fullmatch(folder.name))
        names = each.talker, *_identity(each.stem).split("-")[:-1][:1], *near
        owners[each] = {_identity(name) for name in names if name}
    return owners


def _index(recordings: Iterable[Recording], names: Callable[[Recording], list[str]]) -> dict[str, list[Recording]]:
    index = defaultdict(list)
    for recording in recordings:
        for name in dict.fromkeys(map(_identity, names(recording))):
            index[name].append(recording)
    return dict(index)


def read_about(table: Path, recordings: Sequence[Recording], headings: Sequence[str]) -> dict[Recording, str]:
    """What a table says of these recordings. `headings` is TALKER or TRANSCRIPT."""
    in_recipe = _recipe_keys(table, recordings)
    keys = {each: [_spelt(each.name), *_spellings(each), *in_recipe.get(each, ())] for each in recordings}
    others: dict[str, list[str]] = {key: [] for own in keys.values() for key in own}
    for each in recordings:
        for file in {each.file, each.trajectory_file if each.file else None} - {None}:
            assert file
            others[_spelt(each.stem)].append(file.name)
            parts = file.absolute().parts
            others[_spelt(each.name)] += [Path(*parts[first:]).as_posix() for first in range(len(parts) - 1)]
    said = read_by_name(table, others, headings)
    values = {each: said[found[0]] for each, own in keys.items() if (found := [key for key in own if key in said])}
    first_spellings: dict[str, str] = {}
    for name in values.values() if headings == TALKER else ():
        if (first := first_spellings.setdefault(fold(name).rstrip("."), name)) != name:
            raise AaitkError(
                f"{table} has the talkers {first} and {name}, which differ only in letter case or form; "
                "spell them alike if they are one person, or else rename one"
            )
    return values


def _recipe_keys(table: Path, recordings: Sequence[Recording]) -> dict[Recording, list[str]]:
    """Where the table is a data directory's: the utterance that each recording is."""
    utt2spk = table.with_name("utt2spk")
    if not (utt2spk.is_file() and table.with_name("spk2utt").is_file()):
        return {}
    utterances = [Recording(key, talker=speaker) for key, speaker in read_table(utt2spk).items()]
    return {each: [_spelt(utterance.stem)] for each, utterance in paired(recordings, utterances).pairs.items()}
