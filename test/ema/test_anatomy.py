import numpy as np

from aaitk.ema.anatomy import anatomy_doubts


def test_two_tongue_coils_may_lie_close_but_not_as_close_as_centimetres_put_them():
    centres = {"TT": np.array([0.0, 0, 0]), "TB": np.array([-8.0, 3, 0])}
    assert not anatomy_doubts(centres)
    assert "check the unit" in anatomy_doubts({name: each / 10 for name, each in centres.items()})[0].detail
