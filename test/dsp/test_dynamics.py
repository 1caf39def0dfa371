import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.dsp.dynamics import add_deltas, mlpg, with_dynamics


def test_a_parabola_gives_its_derivatives():
    t = np.arange(20.0)
    expected = np.stack([3 * t**2, 6 * t, np.full(20, 6)], axis=1)
    np.testing.assert_allclose(add_deltas(3 * t[:, None] ** 2)[4:-4], expected[4:-4])


@given(frames=st.integers(0, 12))
def test_a_constant_has_no_deltas_even_at_the_edges(frames):
    result = add_deltas(np.full((frames, 2), 50, np.float32))
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, np.tile([50, 50, 0, 0, 0, 0], (frames, 1)))


def dense_solve(means, variances):
    """Weighted least squares for one channel, with the window matrix written out."""
    frames = len(means)
    here = np.eye(frames)
    before, after = here[np.maximum(np.arange(frames) - 1, 0)], here[np.minimum(np.arange(frames) + 1, frames - 1)]
    windows = np.vstack([here, (after - before) / 2, after - 2 * here + before])
    weights = variances.T.ravel() ** -0.5
    return np.linalg.lstsq(weights[:, None] * windows, weights * means.T.ravel())[0]


@given(st.integers(1, 40), st.integers(1, 3), st.integers(0, 1000))
def test_equals_a_dense_solve(frames, channels, seed):
    random = np.random.default_rng(seed)
    means, variances = random.normal(size=(frames, 3 * channels)), 10 ** random.uniform(-3, 2, (frames, 3 * channels))
    expected = [dense_solve(means[:, c::channels], variances[:, c::channels]) for c in range(channels)]
    np.testing.assert_allclose(mlpg(means, variances), np.transpose(expected), atol=1e-7)


@pytest.mark.parametrize("frames", [1, 2, 100])
def test_a_constant_stays_constant_up_to_the_edges(frames):
    means = np.tile([50.0, 0, 0], (frames, 1))
    np.testing.assert_allclose(mlpg(means, np.array([1, 0.01, 0.001])), np.full((frames, 1), 50.0))


@pytest.mark.parametrize("variance", [0, 1e-300, -1, np.inf])
@pytest.mark.parametrize("columns", [[0], [1], [1, 2], [0, 1, 2]])
def test_impossible_variances_give_finite_values(variance, columns):
    variances = np.full((200, 3), 1e9)
    variances[:, columns] = variance
    assert np.isfinite(mlpg(np.random.default_rng(0).normal(size=(200, 3)), variances)).all()


def test_dynamics_of_a_parabola():
    times = np.arange(6.0)[:, None]
    expected = np.hstack([times**2, 2 * times, np.full_like(times, 2)])
    np.testing.assert_array_equal(with_dynamics(times**2)[1:-1], expected[1:-1])


def test_undoes_with_dynamics_on_a_recording_too_long_for_a_dense_solve():
    statics = np.random.default_rng(0).normal(size=(200_000, 1)).astype(np.float32)
    trajectory = mlpg(with_dynamics(statics), np.ones(3))
    assert trajectory.dtype == np.float32
    np.testing.assert_allclose(trajectory, statics, atol=1e-5)
