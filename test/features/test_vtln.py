import numpy as np
from scipy.stats import norm

from aaitk.features.front_end import Mixture


def test_the_mixture_finds_two_clusters():
    rng = np.random.default_rng(0)
    frames = np.concatenate([rng.normal(-2, 0.5, (3000, 2)), rng.normal(3, 1, (1000, 2))])
    mixture = Mixture.fit(frames, 2)
    np.testing.assert_allclose(mixture.weights, [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(mixture.means, [[-2, -2], [3, 3]], atol=0.1)
    np.testing.assert_allclose(mixture.variances, [[0.25, 0.25], [1, 1]], rtol=0.15)


def test_likelihoods_are_gaussian_even_far_out():
    mixture = Mixture(np.array([0.3, 0.7]), np.array([[0.0], [2.0]]), np.array([[1.0], [4.0]]))
    frames = np.array([[-1.0], [0.5], [900.0]])
    joint = np.log([0.3, 0.7]) + norm.logpdf(frames, [0, 2], [1, 2])
    relative, peak = mixture.densities(frames)
    np.testing.assert_allclose(relative.T, np.exp(joint - joint.max(axis=1, keepdims=True)))
    np.testing.assert_allclose(peak[0] - np.log(2 * np.pi) / 2, joint.max(axis=1))
