"""The search, on scores that are made from a known path."""

import numpy as np
import pytest

from aaitk.align.search import place
from aaitk.align.sounds import ARPABET, CLASSES, Token, Word, phone


def random_words(rng, count):
    labels = (rng.choice(ARPABET, rng.integers(2, 7)).tolist() for _ in range(count))
    return [Word("".join(own), tuple(phone(label, "arpabet") for label in own)) for own in labels]


def spoken(words, rng, pauses=(0, 0, 0, 20, 300)):
    """The scores of a network that is unsure but never wrong, and the edges of each word's phones."""
    classes, edges = [], []
    for word in words:
        classes += [0] * rng.choice(pauses)
        edges.append([len(classes)])
        for each in word.phones:
            classes += np.repeat(1 + 3 * ARPABET.index(each.label) + np.arange(3), rng.integers(1, 5, 3)).tolist()
            edges[-1].append(len(classes))
    scores = rng.uniform(-8, -3, (len(classes), CLASSES)).astype(np.float16)
    scores[np.arange(len(classes)), classes] = 0
    return scores, edges


def tokens_of(words):
    return [Token(word.spelling, ((word,),)) for word in words]


@pytest.mark.parametrize("seed", range(5))
def test_the_readings_that_were_spoken_are_found_to_the_frame(seed):
    rng = np.random.default_rng(seed)
    words, others = random_words(rng, 12), random_words(rng, 13)
    scores, edges = spoken(words, rng)
    tokens = [Token("", ((others[n],), tuple(words[n : n + 2]), (words[n], others[n]))) for n in range(0, 12, 2)]
    tokens.insert(3, Token("", ((others[-1],),), is_optional=True))
    steps = place(tokens, scores)
    assert [step.word for step in steps] == words
    assert (
        np.abs(np.concatenate([step.edges for step in steps]) - np.concatenate(edges)).sum() <= 1
    )  # to pass the option


@pytest.mark.parametrize(
    ("untyped", "unsaid", "where"), [(8, 0, 0), (0, 8, 100), (150, 0, 100), (0, 400, 0), (100, 150, 100), (0, 300, 200)]
)
def test_what_was_not_typed_or_not_said_leaves_the_rest_in_place(untyped, unsaid, where):
    rng = np.random.default_rng(untyped + unsaid + where)
    both = random_words(rng, 200)
    said, typed = (both[:where] + random_words(rng, count) + both[where:] for count in (untyped, unsaid))
    scores, edges = spoken(said, rng, pauses=(0, 0, 20))
    steps = place(tokens_of(typed), scores)
    found = {step.token: step.edges.tolist() for step in steps if step.word}
    right = dict(
        zip([*range(where), *range(where + unsaid, len(typed))], edges[:where] + edges[where + untyped :], strict=True)
    )
    assert sum(found.get(token) != right[token] for token in right) <= 2 and len(found.keys() - right.keys()) <= 2
    assert sum(np.diff(step.edges)[0] for step in steps if not step.word) >= 20 * untyped


def test_a_text_that_is_read_again_and_again_keeps_its_count():
    rng = np.random.default_rng(0)
    words = random_words(rng, 5) * 60
    scores, edges = spoken(words, rng)
    assert [step.edges.tolist() for step in place(tokens_of(words), scores)] == edges


def test_silence_and_a_moment_of_audio_hold_no_words():
    tokens, scores = tokens_of(random_words(np.random.default_rng(0), 3)), np.full((500, CLASSES), -9, np.float16)
    scores[:, 0] = 0
    assert place(tokens, scores) == [] and place(tokens, scores[:1, ::-1]) == []
