"""Which utterances train, validate and test: by text, by speaker, or leaving one speaker out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError, logger

Sets = dict[str, list[str]]  # a set's name -> its utterances
NO_SET = "none"  # for a recording that mixes texts of several sets
NOBODY = "none"  # in place of speakers' names
# A fold's sets, by whether the utterance is of the person left out, and by the set of its text.
IN_A_FOLD = {
    (False, "train"): "train",
    (False, "valid"): "valid",
    (True, "train"): "test_enrol",
    (True, "test"): "test",
}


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


@dataclass(frozen=True)
class Split:
    by: str = "text"  # text, speaker or loso
    valid_speakers: tuple[str, ...] = ()
    test_speakers: tuple[str, ...] = ()
    allow_absent: bool = False  # a recipe's usual speakers may be missing from a part of its corpus

    def sets_of(self, pooled: Sequence[DataDir], unseen: Sequence[DataDir] = ()) -> Sets:
        """In a fold, neither the test person nor the test texts were trained on."""
        valid, test = self._held_out(pooled, unseen)
        members = [member for corpus in pooled for member in _members(corpus)]
        left_out = {person for _, person, text_set in members if text_set == "test" and self.by == "loso"}
        sets: Sets = defaultdict(list)
        for key, person, text_set in members:
            sets["all"].append(key)
            if self.by == "speaker":  # with nobody to validate, the training persons' validation texts do
                validates = person in valid if valid else text_set == "valid"
                sets["test" if person in test else "valid" if validates else "train"].append(key)
            elif text_set != NO_SET:
                sets[text_set].append(key)
            for fold in left_out:
                if role := IN_A_FOLD.get((person == fold, text_set)):
                    sets[f"loso_{fold}_{role}"].append(key)
        for corpus in unseen:
            for key, person, _ in _members(corpus):
                sets["valid" if person in valid else f"test_{corpus.corpus(corpus.utt2spk[key]).name}"].append(key)
        return sets

    def _held_out(self, pooled: Sequence[DataDir], unseen: Sequence[DataDir]) -> tuple[set[str], set[str]]:
        """The persons who validate, and those who test."""
        valid, test = set(self.valid_speakers) - {NOBODY}, set(self.test_speakers) - {NOBODY}
        if (self.valid_speakers or self.test_speakers) and self.by != "speaker":
            raise AaitkError("--valid-speakers and --test-speakers need --split speaker")
        if both := valid & test:
            raise AaitkError(f"{min(both)} cannot both validate and test; name them once")
        persons = {person for corpus in (*pooled, *unseen) for person in corpus.tables["spk2person"].values()}
        if absent := (valid | test) - persons:
            problem = f"there is no speaker {' or '.join(sorted(absent))}, only {', '.join(sorted(persons))}"
            if not self.allow_absent:
                raise AaitkError(f"{problem}; choose among them with --valid-speakers and --test-speakers")
            logger.warning("The split is not the usual one: %s", problem)
        for corpus in pooled if self.by == "speaker" else ():
            own = set(corpus.tables["spk2person"].values())
            test.update(() if self.test_speakers else _last_tenth(own - valid - test, leaving=1))
            valid.update(() if self.valid_speakers else _last_tenth(own - valid - test, leaving=2))
        return valid, test


def _members(corpus: DataDir) -> list[tuple[str, str, str]]:
    """Each utterance's key, its person, and the set of its text."""
    text_sets = corpus.tables["utt2text_set"]
    return [(key, corpus.person(speaker), text_sets[key]) for key, speaker in corpus.utt2spk.items()]


def _last_tenth(persons: Collection[str], leaving: int) -> list[str]:
    """By name; at least one, if that leaves so many."""
    return sorted(persons)[-max(1, round(len(persons) / 10)) :] if len(persons) > leaving else []
