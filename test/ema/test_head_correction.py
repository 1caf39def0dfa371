from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from aaitk.config.ema_layout import BitePlate, EmaLayout
from aaitk.ema.head_correction import correct_head, fit_head_frame
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.trajectories import Trajectories

SKULL = {"EL": (-100, 30, -70), "ER": (-100, 30, 70), "NO": (5, 60, 0), "UI": (0, 5, 0)}
PLATE = {"plate_front": (12, 0, 0), "plate_left": (-35, 0, -20), "plate_right": (-35, 0, 20)}
SETTINGS = tuple(SKULL), None
ON_PLATE = tuple(SKULL), BitePlate(front="1", left="2", right="3", offset_mm=12)
TONGUE = np.outer(np.sin(np.arange(500) / 4), [5, 4, 0]) + [-15, -3, 0]


def still(**sensors):
    values = np.hstack([np.broadcast_to(path, (500, 3)) for path in sensors.values()])
    return Trajectories(values.astype(np.float32), tuple(f"{name}_{axis}" for name in sensors for axis in "xyz"), 250)


def moving(track, pose=(0.3, -1.1, 2.0)):
    """In a turned and shifted field, with nods of up to 9 degrees and sway of up to 15 mm."""
    times = np.arange(len(track.values))[:, None] / track.rate
    turns = Rotation.from_rotvec(pose) * Rotation.from_rotvec(0.15 * np.sin(2 * np.pi * times * [0.7, 1.1, 2.0]))
    points = track.values.reshape(len(times), -1, 3) @ turns.as_matrix().swapaxes(1, 2)
    points += (15 * np.sin(2 * np.pi * times * [0.5, 0.9, 1.3]) + [80, -40, 200])[:, None]
    return replace(track, values=points.reshape(len(times), -1).astype(np.float32))


def test_known_motion_is_removed_from_a_real_sweep(real_data):
    sensors = {"EL": 1, "ER": 2, "NO": 3, "LI": 4, "TD": 5, "TB": 6, "TT": 7, "UL": 8, "LL": 9}
    track = read_ema(real_data / "ag501/0023.pos", EmaLayout(sensors=sensors))
    frame = fit_head_frame(track, ("EL", "ER", "NO"), None)
    error = correct_head(moving(track), frame).values - track.values
    assert np.sqrt((error**2).mean()) < 0.1 and np.abs(error).max() < 0.5


def test_a_real_6d_sensor_holds_the_head_alone(real_data):
    layout = EmaLayout(sensors={"H": 1, "HX": "1x", "HY": "1y", "A": 9}, forward="x", up="y")
    raw = read_ema(real_data / "ndi_wave/Example3.tsv", layout)
    held = correct_head(raw, fit_head_frame(raw, ("H", "HX", "HY"), None))
    assert np.nanstd(raw.values[:, 9:], axis=0).max() > 2 and np.nanstd(held.values[:, 9:], axis=0).max() < 0.2


def test_sensors_that_the_device_has_corrected_are_not_corrected_twice(real_data):
    layout = EmaLayout(sensors={"H": 1, "HX": "1x", "HY": "1y", "TB": 6, "UL": 8}, forward="x", up="y")
    track = read_ema(real_data / "marquette/sub003_oe.tsv", layout)
    with pytest.raises(AaitkError, match="already relative to the head"):
        correct_head(track, fit_head_frame(track, ("H", "HX", "HY"), None))


def test_a_bite_plate_gives_the_occlusal_frame():
    frame = fit_head_frame(moving(still(**SKULL, **PLATE), pose=(2, 0, 1)), *ON_PLATE)
    corrected = correct_head(moving(still(**SKULL, TT=TONGUE)), frame)
    assert_allclose(corrected.values[:, -3:], TONGUE, atol=0.1)


def test_gaps_and_slips():
    track = still(**SKULL, TT=TONGUE)
    raw = moving(track)
    raw.values[100:103, :3] = np.nan  # three references remain
    raw.values[200:203, :6] = np.nan  # two remain
    raw.values[300, -3:] = np.nan
    raw.values[400:, 6] += 30  # the nose sensor comes off
    tongue = correct_head(raw, fit_head_frame(track, *SETTINGS)).values[:, -3:]
    assert np.flatnonzero(np.isnan(tongue[:380, 0])).tolist() == [200, 201, 202, 300]
    assert np.isnan(tongue[405:]).all()
    assert np.nanmax(np.abs(tongue - TONGUE)[:360]) < 0.1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"plate_left": PLATE["plate_right"], "plate_right": PLATE["plate_left"]}, "swap its left and right"),
        ({"plate_front": (-35, 0, 0)}, "plate's sensors lie on one line"),
        ({"NO": (-100, 30, 0), "UI": (-100, 30, 9)}, "reference sensors lie on one line"),
        ({"NO": (np.nan,) * 3}, "dead one"),
        ({"plate_front": (np.nan,) * 3}, "never all measured"),
    ],
)
def test_an_unusable_plate_sweep(changes, message):
    with pytest.raises(AaitkError, match=message):
        fit_head_frame(still(**SKULL | PLATE | changes), *ON_PLATE)


def test_references_of_another_visit_are_refused():
    frame = fit_head_frame(still(**SKULL), *SETTINGS)
    with pytest.raises(AaitkError, match="one visit"):
        correct_head(still(**SKULL | {"NO": (5, 75, 0)}), frame)
    with pytest.raises(AaitkError, match="no channel EL_x"):
        correct_head(still(TT=TONGUE), frame)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_plate_may_have_a_sensor_on_the_midline_behind(side):
    sweep = moving(still(**SKULL, **PLATE, plate_back=(-35, 0, 0)))
    plate = BitePlate(front="1", back="2", offset_mm=12, **{side: "3"})
    frame = fit_head_frame(sweep, tuple(SKULL), plate)
    assert_allclose([*frame.values()], [*fit_head_frame(sweep, *ON_PLATE).values()], atol=0.01)


def test_a_real_bite_plate_gives_the_labs_own_frame(real_data, run_main):
    sweep, plate, labs = (real_data / f"marquette/sub003_{name}.tsv" for name in ("oe", "biteplate", "oe_BPC"))
    sensors = "--sensors", "TL=3,LI=4,TD=5,TB=6,LL=7,UL=8"
    turning = "--reference", "device", "--bite-plate", plate, "--plate-sensors"
    assert "two of left" in run_main("convert", sweep, "ours.csv", *sensors, *turning, "front=3,back=4", code=1)
    run_main("convert", sweep, "ours.csv", *sensors, *turning, "front=3,back=4,right=5", "--plate-offset", 4)
    run_main("convert", labs, "labs.csv", *sensors, "--forward", "x", "--up", "y")
    apart = (read_ema("ours.csv").values - read_ema("labs.csv").values).reshape(-1, 3)
    assert np.nanmax(np.linalg.norm(apart, axis=1)) < 1.6
    assert np.sqrt(np.nanvar(apart, axis=0).sum()) < 0.4
