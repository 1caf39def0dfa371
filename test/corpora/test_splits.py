from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from aaitk.corpora import splits

MEMBERS = st.lists(st.tuples(st.sampled_from("ABCDE"), st.integers(1, 12)), unique=True).map(
    lambda pairs: [splits.Member(f"{person}-{text}", person, splits.set_by_number(text)) for person, text in pairs]
)


def persons(keys):
    return {key.split("-")[0] for key in keys}


def texts(keys):
    return {key.split("-")[1] for key in keys}


@given(st.integers(0, 300), st.none() | st.integers(1, 200))
def test_texts_are_dealt_to_equal_held_out_sets_and_some_always_train(count, each):
    sizes = Counter(splits.split_prompts(map(str, [*range(count)] * 2), each).values())
    assert sizes.total() == count
    assert sizes["valid"] == sizes["test"]
    assert (sizes["train"] > 0, sizes["test"] > 0) == (count > 0, count > 2)


def test_the_sizes_of_xie_et_al():
    assert Counter(splits.split_prompts(map(str, range(3050)), 50).values()) == {"train": 2950, "valid": 50, "test": 50}


@given(MEMBERS)
def test_a_split_by_speaker_uses_everything_and_never_trains_on_a_test_person(members):
    everyone = {member.person for member in members}
    test = splits.spare_for_testing(everyone)
    sets = splits.by_speaker(members, splits.spare_for_validating(everyone - set(test)), test)
    assert bool(sets["test"]) == (len(everyone) > 1)
    assert sorted(sum(sets.values(), [])) == sorted(member.key for member in members)
    assert not persons(sets["test"]) & persons(sets["train"] + sets["valid"])


@given(MEMBERS)
def test_a_fold_shares_neither_person_nor_text_with_its_test_set(members):
    sets = splits.leave_one_out(members)
    for person in {member.person for member in members if member.text_set == "test"}:
        train, valid, test, enrol = (sets[f"loso_{person}_{role}"] for role in ("train", "valid", "test", "test_enrol"))
        assert persons(test + enrol) == {person}
        assert person not in persons(train + valid)
        assert not texts(test) & texts(train + valid + enrol)
