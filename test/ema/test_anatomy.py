import numpy as np
import pytest
from ema_files import MOUTH
from scipy.spatial.transform import Rotation

from aaitk.ema.anatomy import anatomy_doubts


def test_two_tongue_coils_may_lie_close_but_not_as_close_as_centimetres_put_them():
    centres = {"TT": np.array([0.0, 0, 0]), "TB": np.array([-8.0, 3, 0])}
    assert not anatomy_doubts(centres)
    assert "check the unit" in anatomy_doubts({name: each / 10 for name, each in centres.items()})[0].detail


@pytest.mark.parametrize("degrees", [-30, 0, 30])
@pytest.mark.parametrize("size", [0.6, 1, 1.3])
def test_a_mouth_of_any_size_tilt_and_origin_is_a_mouth(degrees, size):
    turn = Rotation.from_euler("z", degrees, degrees=True)
    assert not anatomy_doubts({name: size * turn.apply(place) + [200, -90, 60] for name, place in MOUTH.items()})


def test_a_lateral_axis_that_only_one_sensor_has_is_no_fault():
    assert not anatomy_doubts({name: np.array([x, y, 60 * (name == "TT")]) for name, (x, y, _) in MOUTH.items()})
