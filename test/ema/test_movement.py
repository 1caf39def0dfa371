import numpy as np
import pytest

from aaitk.dsp.clock import frame_times
from aaitk.ema.movement import Shortfall
from aaitk.trajectories import Trajectories

CHANNELS = ("TT_y", "TB_y", "TD_y", "LL_y")


def wave(times, hertz=5):
    return np.sin(2 * np.pi * hertz * times)


def factors(seconds):
    """TT_y is predicted too small, TB_y without its fast part, TD_y wrongly; and LL_y was never measured."""
    times = np.arange(seconds * 250) / 250
    measured = np.c_[wave(times), wave(times, 2) + 0.2 * wave(times, 10), wave(times)]
    measured[300:400] = np.nan
    times = frame_times(seconds * 100 - 2)
    shortfall = Shortfall(CHANNELS)
    predicted = np.c_[30 + 0.8 * wave(times), wave(times, 2), 0.1 * wave(times, 3), wave(times)]
    shortfall.add(predicted, Trajectories(measured, CHANNELS[:3], 250))
    return shortfall.factors()


def test_factors_restore_size_and_speed_where_the_prediction_follows_the_ema():
    found = factors(10)
    assert set(found) == {"TT_y", "TB_y"}
    assert found["TT_y"] == pytest.approx((1.25, 1.25), abs=0.01)
    assert 1 < found["TB_y"][0] < 1.3 and found["TB_y"][1] > 1.7


def test_a_few_seconds_give_no_factors():
    assert factors(3) == {}
