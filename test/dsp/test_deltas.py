import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aaitk.dsp.deltas import add_deltas


def test_a_parabola_gives_its_derivatives():
    t = np.arange(20.0)
    expected = np.stack([3 * t**2, 6 * t, np.full(20, 6)], axis=1)
    np.testing.assert_allclose(add_deltas(3 * t[:, None] ** 2)[4:-4], expected[4:-4])


@given(frames=st.integers(0, 12))
def test_a_constant_has_no_deltas_even_at_the_edges(frames):
    result = add_deltas(np.full((frames, 2), 50, np.float32))
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, np.tile([50, 50, 0, 0, 0, 0], (frames, 1)))
