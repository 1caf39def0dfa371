from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from aaitk.corpora import splits
from aaitk.data.directory import DataDir


def corpus(pairs):
    speakers = {f"{person}-{text}": person for person, text in pairs}
    text_sets = {f"{person}-{text}": splits.set_by_number(text) for person, text in pairs}
    return DataDir({"utt2spk": speakers, "utt2text_set": text_sets, "spk2person": {each: each for each, _ in pairs}})


CORPORA = st.lists(st.tuples(st.sampled_from("ABCDE"), st.integers(1, 12)), unique=True).map(corpus)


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


@given(CORPORA)
def test_a_split_by_speaker_uses_everything_and_never_trains_on_a_test_person(data):
    sets = splits.Split("speaker").sets_of([data])
    assert bool(sets["test"]) == (len(data.spk2utt) > 1)
    assert sorted(sets["train"] + sets["valid"] + sets["test"]) == data.utterances
    assert not persons(sets["test"]) & persons(sets["train"] + sets["valid"])


@given(CORPORA)
def test_a_fold_shares_neither_person_nor_text_with_its_test_set(data):
    sets = splits.Split("loso").sets_of([data])
    for person in persons(sets["test"]):
        train, valid, test, enrol = (sets[f"loso_{person}_{role}"] for role in ("train", "valid", "test", "test_enrol"))
        assert persons(test + enrol) == {person}
        assert person not in persons(train + valid)
        assert not texts(test) & texts(train + valid + enrol)
