import numpy as np
import pytest
from ema_files import MOUTH, emu_recording, ssff
from numpy.testing import assert_allclose, assert_array_equal

from aaitk.config.ema_layout import EmaLayout
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError

EMU = "emu/dfg91_s1em_0666"


def centres(track):
    return {sensor: centre(path) for sensor, path in sensor_positions(track).items()}


@pytest.mark.parametrize("header", [{}, {"machine": "SPARC"}, {"kind": "DOUBLE"}, {"kind": "SHORT"}])
def test_one_sensors_file_brings_the_others_of_its_recording(tmp_path, header):
    emu_recording(tmp_path / "a[1].2", **header)
    emu_recording(tmp_path / "a[1]", frames=9)
    (tmp_path / "a[1].2.fms").write_bytes(ssff({"fm": [500]}))
    (tmp_path / "a[1].2.tb").write_text("signal a\nnfields 1\n#\n")
    track = read_ema(tmp_path / "a[1].2.t_mid")
    assert (track.rate, track.values.shape) == (200, (4, 15))
    for sensor, position in centres(track).items():
        assert_allclose(position, MOUTH[sensor])


def test_a_sensor_is_chosen_by_its_suffix_and_a_late_start_is_kept(tmp_path):
    emu_recording(tmp_path / "a", start=0.01)
    track = read_ema(tmp_path / "a.t_tip", EmaLayout(sensors={"TB": "t_back"}))
    assert_array_equal(track["TB_x"], [np.nan] * 2 + [MOUTH["TD"][0]] * 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ssff({"j_posx": [1, 2], "j_posy": [1, 2]}), "a.jaw has 2 frames at 200 Hz from 0 s, but a.t_tip has 4"),
        (ssff({"j_posx": [1] * 4, "j_posy": [1] * 4}, rate=250), "a.jaw has 4 frames at 250 Hz"),
        (ssff({"j_posx": [1] * 4, "j_posy": [1] * 4})[:-1], "a.jaw does not end with a whole SSFF record"),
        (ssff({"j_posx": [1]})[:40], "a.jaw: the SSFF header has no end"),
        (b"", "a.jaw is empty"),
    ],
)
def test_a_faulty_sensor_file_is_named(tmp_path, content, message):
    emu_recording(tmp_path / "a")
    (tmp_path / "a.jaw").write_bytes(content)
    with pytest.raises(AaitkError, match=message):
        read_ema(tmp_path / "a.t_tip")


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"F0": [99, 98]}, "no sensor positions, only 'F0'"), ({"tt_x": [1, 2], "tt_y": [1, 2]}, "unit=, forward=")],
)
def test_other_ssff_files_are_not_guessed_at(tmp_path, columns, message):
    (tmp_path / "a.ssff").write_bytes(ssff(columns))
    with pytest.raises(AaitkError, match=message):
        read_ema(tmp_path / "a.ssff")


@pytest.mark.parametrize("name", ["a.txy", "a.txt"])
def test_microbeam_pellets_units_and_gaps(tmp_path, name):
    rows = np.column_stack([np.arange(200) * 6866, np.tile(np.arange(1, 17) * 1000, (200, 1))])
    rows[3, 5] = 1_000_000
    np.savetxt(tmp_path / name, rows, "%d", "\t")
    track = read_ema(tmp_path / name)
    sensors = ["UL", "LL", "TT", "TB", "T3", "TD", "LI", "MNM"]
    assert track.channels == tuple(f"{sensor}_{axis}" for sensor in sensors for axis in "xy")
    assert_allclose(track.times, rows[:, 0] / 1e6)
    assert_allclose(track.values[-1], np.arange(1, 17))
    assert np.argwhere(np.isnan(track.values)).tolist() == [[3, 4], [3, 5]]
    assert_allclose(read_ema(tmp_path / name, EmaLayout(sensors={"TD": "T3"})).values[0], [9, 10])


def test_a_microbeam_record_that_lacks_a_column_is_refused(tmp_path):
    np.savetxt(tmp_path / "a.txy", np.ones((3, 16)), "%d", "\t")
    with pytest.raises(AaitkError, match="16 columns, and a microbeam record has 17"):
        read_ema(tmp_path / "a.txy")


@pytest.mark.parametrize(
    ("name", "rate", "frames"), [(f"{EMU}.t_tip", 200, 612), ("xrmb/jw11_tp005.txy", 145.645, 730)]
)
def test_real_recordings_make_a_mouth(real_data, name, rate, frames):
    track = read_ema(real_data / name)
    assert (track.rate, len(track.values)) == (pytest.approx(rate, abs=1e-3), frames)
    assert {"TT", "TB", "TD", "UL", "LL", "LI"} <= centres(track).keys()
    assert not anatomy_doubts(centres(track))


def test_the_real_dorsum_is_highest_in_its_marked_closure_and_the_palate_lies_above(real_data):
    track = read_ema(real_data / f"{EMU}.jaw")
    word = (track.times > 1.44) & (track.times < 1.79)  # the marked gesture, whose plateau is 1.549 to 1.690 s
    assert 1.549 < track.times[word][track["TD_y"][word].argmax()] < 1.690
    palate = centres(read_ema(real_data / f"{EMU}.palxyz"))["palate"]
    assert centres(track)["TD"][0] < palate[0] < 0 and palate[1] > centres(track)["TB"][1]
