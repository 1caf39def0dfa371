"""Which utterances train, validate and test: by text, by speaker, or leaving one speaker out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

Sets = dict[str, list[str]]  # a set's name -> its utterances
NO_SET = "none"  # for a recording that mixes texts of several sets


class Member(NamedTuple):
    """What a split needs to know of an utterance."""

    key: str
    person: str
    text_set: str


def set_by_number(number: int) -> str:
    """MOCHA-TIMIT's customary split, which suits any numbered list of texts."""
    return {2: "valid", 6: "test"}.get(number % 10, "train")


def split_prompts(prompts: Iterable[str], each: int | None = None) -> dict[str, str]:
    """Deal texts out in the order given: `each` (by default a tenth) validate and as many test, if one is left."""
    ordered = list(dict.fromkeys(prompts))
    sets = dict.fromkeys(ordered, "train")
    held_out = 2 * min(each or max(1, round(len(ordered) / 10)), (len(ordered) - 1) // 2)
    for index in range(held_out):
        # Evenly spread, since texts recorded one after another share whatever drifts in a sitting.
        sets[ordered[(2 * index + 1) * len(ordered) // (2 * held_out)]] = ("valid", "test")[index % 2]
    return sets


def by_text(members: Sequence[Member]) -> Sets:
    sets: Sets = defaultdict(list)
    for member in members:
        if member.text_set != NO_SET:
            sets[member.text_set].append(member.key)
    return sets


def spare_for_testing(persons: Collection[str]) -> list[str]:
    """The last tenth by name, if that leaves someone to train on."""
    return sorted(persons)[-max(1, round(len(persons) / 10)) :] if len(persons) >= 2 else []


def spare_for_validating(persons: Collection[str]) -> list[str]:
    """Likewise from those who do not test, if that leaves two."""
    return spare_for_testing(persons) if len(persons) >= 3 else []


def by_speaker(members: Sequence[Member], valid: Collection[str], test: Collection[str]) -> Sets:
    """Each person lies on one side. With nobody to validate, the training persons' validation texts do."""
    sets: Sets = defaultdict(list)
    for member in members:
        if member.person in test:
            sets["test"].append(member.key)
        elif member.person in valid or (not valid and member.text_set == "valid"):
            sets["valid"].append(member.key)
        else:
            sets["train"].append(member.key)
    return sets


def leave_one_out(members: Sequence[Member]) -> Sets:
    """A fold for each person, in which neither the test speaker nor the test texts were trained on."""
    roles_of_others = {"train": "train", "valid": "valid"}
    roles_of_person = {"train": "test_enrol", "test": "test"}
    sets: Sets = defaultdict(list)
    for person in sorted({member.person for member in members if member.text_set == "test"}):
        for member in members:
            if role := (roles_of_person if member.person == person else roles_of_others).get(member.text_set):
                sets[f"loso_{person}_{role}"].append(member.key)
    return sets
