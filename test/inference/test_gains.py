import numpy as np
import pytest

from aaitk.inference.gains import apply_gains, fit_gains


def sentences(count):
    """Each is a posture and whole cycles about it, short enough for the posture to be its mean."""
    rng = np.random.default_rng(0)
    cycles = np.sin(np.linspace(0, 20 * np.pi, 300, endpoint=False))[:, None]
    return [(rng.normal(size=10), rng.normal(size=10) * cycles) for _ in range(count)]


def test_the_shrinking_of_posture_and_movement_is_undone():
    pairs = [(posture / 1.3 + movement / 1.1, posture + movement) for posture, movement in sentences(200)]
    pairs[0][1][:100, 3] = np.nan
    gains = fit_gains(pairs)
    assert gains == pytest.approx((1.3, 1.1), abs=0.002)
    np.testing.assert_allclose(apply_gains(pairs[1][0], gains), pairs[1][1], atol=0.01)


def test_little_evidence_moves_the_gains_little():
    assert fit_gains([]) == (1, 1)
    assert fit_gains([(np.ones((10, 2)), np.full((10, 2), 3.0))]) == pytest.approx((1, 1), abs=0.05)


def test_the_posture_is_that_of_the_surrounding_six_seconds():
    z = np.repeat([0.0, 1.0], 1000)[:, None]
    posture = apply_gains(z, (1, 0))[:, 0]
    assert posture[[0, 699, 1000, 1300, -1]] == pytest.approx([0, 0, 301 / 601, 1, 1])
