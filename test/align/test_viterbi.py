import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.align.hmm import Chain, best_paths


def as_scores(features):
    return features


def every_path(chain, frames):
    for kept in itertools.product(*[(True, False) if optional else (True,) for optional in chain.optional]):
        positions = np.flatnonzero(np.repeat(kept, 3))
        for cuts in itertools.combinations(range(1, frames), len(positions) - 1) if len(positions) else ():
            yield np.repeat(positions, np.diff([0, *cuts, frames]))


@st.composite
def problems(draw):
    optional = draw(st.sampled_from([[0], [0, 0], [1, 0], [0, 1], [1, 0, 1], [0, 1, 0], [1, 0, 1, 0, 1]]))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    chain = Chain(random.integers(3, size=len(optional)), np.array(optional, bool))
    return chain, random.normal(size=(draw(st.integers(1, 12)), 9)).astype(np.float32)


@given(st.lists(problems(), min_size=1, max_size=4))
def test_a_batch_equals_brute_force(batch):
    for (chain, scores), found in zip(batch, best_paths(*zip(*batch, strict=True), as_scores), strict=True):
        frames = np.arange(len(scores))
        totals = {tuple(path): scores[frames, chain.states[path]].sum() for path in every_path(chain, len(scores))}
        if totals:
            assert totals[tuple(found)] == pytest.approx(max(totals.values()), abs=1e-4)
        else:
            assert found is None


def long_utterance(phones, seed=0):
    random = np.random.default_rng(seed)
    optional = np.arange(phones) % 4 == 0
    chain = Chain(np.where(optional, 0, random.integers(1, 10, phones)), optional)
    positions = np.flatnonzero(np.repeat(~optional | (random.random(phones) < 0.3), 3))
    states = chain.states[np.repeat(positions, random.integers(1, 6, len(positions)))]
    return chain, (4 * np.eye(30)[states] + random.normal(size=(len(states), 30))).astype(np.float32)


def test_the_moving_window_finds_the_path_of_the_full_search():
    chains, scores = zip(*[long_utterance(phones, phones) for phones in (300, 10, 150)], strict=True)
    for chain, values, path in zip(chains, scores, best_paths(chains, scores, as_scores, window=128), strict=True):
        np.testing.assert_array_equal(path, best_paths([chain], [values], as_scores, window=10_000)[0])


def test_memory_is_linear_in_length():
    peaks = []
    for phones in (250, 1000):
        chain, scores = long_utterance(phones)
        tracemalloc.start()
        assert best_paths([chain], [scores], as_scores)[0] is not None
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


def test_a_transcript_whose_end_is_never_neared_has_no_path():
    scores = np.zeros((1000, 6), np.float32)
    scores[:, 0] = 1
    assert best_paths([Chain(np.array([0] + 300 * [1]), np.zeros(301, bool))], [scores], as_scores) == [None]
