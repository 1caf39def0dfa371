"""The readers on real recordings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from aaitk.config.ema_layout import EmaLayout
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.reading import read_ema, to_track
from aaitk.io.mview import read_mview

STEM = EmaLayout(sensors={"UL": 1, "LL": 2, "TD": 5, "TB": 6, "TT": 7}, rate=250, unit="mm", forward="x", up="z")


def assert_is_a_mouth(track):
    mean = dict(zip(track.channels, np.nanmean(track.values, axis=0), strict=True))
    assert 10 < mean["UL_y"] - mean["LL_y"] < 50
    assert 0 < mean["TT_x"] - mean["TD_x"] < 50


@pytest.mark.parametrize(
    ("name", "sensors", "rate"),
    [
        ("ag501/0023.pos", {"TD": 5, "TB": 6, "TT": 7, "UL": 8, "LL": 9}, 250),
        ("hprc/F01_B01_S01_R01_N.mat", {}, 100),
        ("mocha/fsew0_001.ema", {}, 500),
    ],
)
def test_anatomy(real_data, name, sensors, rate):
    track = read_ema(real_data / name, EmaLayout(sensors=sensors))
    assert track.rate == rate
    assert_is_a_mouth(track)
    assert not anatomy_doubts({sensor: centre(path) for sensor, path in sensor_positions(track).items()})


def test_every_stem_e2va_matrix(real_data):
    paths = list((real_data / "stem_e2va" / "matfiles").glob("*.mat"))
    assert paths
    for path in paths:
        assert_is_a_mouth(read_ema(path, STEM))


def test_pos_equals_its_text_export(real_data):
    binary = read_ema(real_data / "ag501/0021.pos")
    text = read_ema(real_data / "ag501/0021_first200.txt", EmaLayout(rate=250))
    assert (binary.channels, binary.rate) == (text.channels, text.rate)
    assert_allclose(binary.values[:200], text.values, atol=0.01)


def test_text_export_with_a_header(real_data):
    path = real_data / "ag501/sf2_0005.txt"
    track = read_ema(path, EmaLayout(rate=250, sensors={"TT": 2}))
    assert_allclose(track.values, np.loadtxt(path, skiprows=1)[:, [7, 9, 8]] * [1, 1, -1], atol=1e-4)


def test_both_ndi_dialects(real_data):
    layout = EmaLayout(forward="x", up="y")
    first = read_ema(real_data / "ndi_wave/aomuke_000.tsv", layout)
    assert len(first.channels) == 3 * (14 - 6) and np.nanmax(np.abs(first.values)) < 200
    second = read_ema(real_data / "ndi_wave/Example3.tsv", layout)
    assert second.channels[::3] == tuple(f"ch{number}_x" for number in (1, 9, 10, 11, 14, 15, 16))
    assert np.isnan(second.values[:, 0]).sum() == 3  # two before the first frame, and one skipped
    assert_allclose([first.rate, second.rate], 100.08, atol=0.01)


def test_the_third_ndi_dialect_agrees_with_the_labs_corrected_copy(real_data):
    layout = EmaLayout(sensors={"LI": 4, "TD": 5, "TB": 6, "LL": 7, "UL": 8}, forward="x", up="y")
    raw, turned = (read_ema(real_data / f"marquette/sub003_{name}.tsv", layout) for name in ("oe", "oe_BPC"))
    distances = [np.linalg.norm(each["TD"] - each["LL"], axis=1) for each in map(sensor_positions, (raw, turned))]
    assert_allclose(*distances, atol=0.01)
    assert not anatomy_doubts({sensor: centre(path) for sensor, path in sensor_positions(turned).items()})
    assert (
        read_ema(real_data / "marquette/sub003_biteplate.tsv", EmaLayout(forward="x", up="y")).channels[-1] == "ch5_z"
    )


def test_an_ag500_file_whose_x_is_lateral(real_data):
    track = read_ema(real_data / "ag500/0025.pos", EmaLayout(sensors={"TD": 3, "TB": 4, "TT": 5, "LL": 11, "UL": 12}))
    assert_allclose(track.values[0, [0, 6]], [-50, -15], atol=0.5)


def test_mview_labels_fit_the_lips(real_data):
    path = real_data / "hprc/F01_B01_S01_R01_N.mat"
    file = read_mview(path)
    assert file.audio_rate == 44100 and file.sentence.startswith("The birch")
    assert file.phones[-1].end == pytest.approx(len(file.audio) / 44100, abs=0.02)
    track = to_track(path, file.sweep)
    lips = sensor_positions(track)
    closest = np.linalg.norm(lips["UL"] - lips["LL"], axis=1).argmin() / track.rate
    assert next(phone.label for phone in file.phones if phone.start <= closest < phone.end) in ("P", "B", "M")
