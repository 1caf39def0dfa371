import numpy as np
import pytest
from scenes import moving_scene

from aaitk.errors import AaitkError
from aaitk.report.scene import MAX_SECONDS, spelt_out


def test_sensors_need_both_coordinates_and_come_front_to_back():
    channels = ["V_x", "V_y", "TT_y", "TT_x", "LA", "TD_x", "UL_x", "UL_y", "LL_x", "LL_y"]
    predicted = np.tile(np.arange(10.0), (100, 1))
    predicted[:, -1] = np.nan
    scene = moving_scene(channels=channels, predicted=predicted)
    assert scene.sensors == ["UL", "TT", "V"]
    assert scene.paths(scene.predicted)["TT"][0] == 3 + 2j


def test_the_length_limit():
    moving_scene(audio=np.zeros(MAX_SECONDS * 16000, np.float32))
    with pytest.raises(AaitkError, match="longer than the 15 minutes"):
        moving_scene(audio=np.zeros(MAX_SECONDS * 16000 + 1, np.float32))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("TT", "tongue tip"),
        ("TD_y", "tongue dorsum height"),
        ("LL_speed", "lower lip speed"),
        ("TBCD", "tongue blade constriction degree"),
        ("LA", "lip aperture"),
        ("soft_palate_x", "soft_palate forward"),
        ("air_flow", "air_flow"),
    ],
)
def test_names_are_spelt_out(name, words):
    assert spelt_out(name) == words


def test_nothing_to_show():
    with pytest.raises(AaitkError, match="no trajectories"):
        moving_scene(predicted=np.full((100, 12), np.nan))
