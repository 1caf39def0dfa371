import numpy as np
from scipy.stats import multivariate_normal

from aaitk.align.hmm import AcousticModel

MEANS = np.array([[0, 0], [3, 0], [0, 3], [-3, 0], [0, -3], [3, 3]], np.float32)
COVARIANCE = np.array([[1, 0.6], [0.6, 0.8]])


def trained():
    random = np.random.default_rng(0)
    states = random.integers(6, size=200_000)
    features = MEANS[states] + random.multivariate_normal([0, 0], COVARIANCE, len(states))
    return AcousticModel.estimate(2, features.astype(np.float32), states)


def test_scores_are_gaussian_log_likelihood_ratios():
    points = np.array([[0.5, 1], [-1, 0.2]], np.float32)
    expected = np.stack([multivariate_normal(mean, COVARIANCE).logpdf(points) for mean in MEANS], axis=1)
    scores = trained().score(points)
    np.testing.assert_allclose(scores - scores[:, :1], expected - expected[:, :1], rtol=0.02, atol=0.05)


def test_states_within_phones_follow_the_sound_and_short_phones_get_some():
    states = [0, 1, 1, 1, 1, 2, 4, 3, 5, 3, 3, 3, 4, 5]
    assert trained().states_within(np.array([0, 1, 1, 1]), np.array([6, 1, 2, 5]), MEANS[states]).tolist() == states
