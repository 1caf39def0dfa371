from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import norm

from aaitk.errors import AaitkError
from aaitk.scoring.abx import MOST_TOKENS, abx


def design(talkers, classes, count):
    cells = [(name, f"talker{talker}") for talker in range(talkers) for name in classes for _ in range(count)]
    return np.array([name for name, _ in cells]), [talker for _, talker in cells]


def test_noise_is_at_chance_and_separated_classes_make_no_error():
    classes, talkers = design(4, "abc", 60)
    noise = np.random.default_rng(0).standard_normal((len(classes), 3))
    assert abx(noise, classes, talkers).error == pytest.approx(0.5, abs=0.01)
    assert abx(noise + 50 * (classes[:, None] == list("abc")), classes, talkers).error == 0
    assert abx(noise * 0, classes, talkers).error == 0.5


def test_classes_that_each_talker_tells_apart_in_another_way_are_all_wrong():
    classes, talkers = design(2, "ab", 5)
    assert abx(np.repeat([[0.0], [1], [1], [0]], 5, axis=0), classes, talkers).error == 1


@pytest.mark.parametrize("distance", [1.0, 3.0])
def test_two_gaussians_give_the_closed_form(distance):
    """X is nearer to B if (B - A)(2X - A - B) > 0, and those two are independent, with variances 2 and 6."""
    classes, talkers = design(8, "ab", 100)
    tokens = np.random.default_rng(1).standard_normal((len(classes), 1)) + distance * (classes[:, None] == "b")
    p, q = norm.cdf(distance / np.sqrt(2)), norm.cdf(distance / np.sqrt(6))
    assert abx(tokens, classes, talkers).error == pytest.approx(p * (1 - q) + q * (1 - p), abs=0.015)


def test_it_counts_every_triple():
    classes, talkers = design(2, "ab", 4)
    tokens = np.random.default_rng(2).standard_normal((2, 2, 4, 3))  # talker, class, token, dim
    wrong = [
        np.linalg.norm(x - b) < np.linalg.norm(x - a)
        for (one, other), (same, rival) in product(permutations(range(2)), repeat=2)
        for a, b, x in product(tokens[one, same], tokens[one, rival], tokens[other, same])
    ]
    assert abx(tokens.reshape(-1, 3), classes, talkers).error == pytest.approx(np.mean(wrong))


def test_the_work_is_bounded_and_repeatable_and_needs_two_talkers():
    classes, talkers = design(2, "ab", 5000)
    tokens = np.random.default_rng(3).standard_normal((len(classes), 2))
    assert abx(tokens, classes, talkers).tokens == 4 * MOST_TOKENS
    assert abx(tokens, classes, talkers) == abx(tokens, classes, talkers)
    with pytest.raises(AaitkError, match="needs two talkers"):
        abx(tokens, classes, ["one"] * len(classes))
