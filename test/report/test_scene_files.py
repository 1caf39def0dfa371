import numpy as np
import pytest
import soundfile

from aaitk.errors import AaitkError
from aaitk.io.trajectory_files import write_csv
from aaitk.report.scene_files import read_scene

TIMES = 0.0125 + np.arange(198) / 100


@pytest.fixture
def take(tmp_path):
    soundfile.write(tmp_path / "take.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 32000), 16000)
    write_csv(tmp_path / "take.csv", TIMES, np.outer(TIMES, [1, 2, 3]), ["TT_x", "TT_y", "TT_y_sd"])
    return tmp_path / "take.wav", tmp_path / "take.csv"


def test_error_bars_belong_to_their_channel(take):
    scene = read_scene(*take)
    assert scene.channels == ["TT_x", "TT_y"]
    np.testing.assert_allclose(scene.deviation, np.outer(TIMES, [np.nan, 3]), atol=1e-4)


def test_measurements_are_matched_by_name_and_time_and_keep_their_gaps(take, tmp_path):
    times = np.arange(376) / 250
    values = np.outer(times, [7, 5])
    values[(times > 0.5) & (times < 0.6)] = np.nan
    write_csv(tmp_path / "ema.csv", times, values, ["UL_x", "Tt Y"])
    expected = np.outer(TIMES, [np.nan, 5])
    expected[((TIMES > 0.5) & (TIMES < 0.6)) | (TIMES > 1.5)] = np.nan
    np.testing.assert_allclose(read_scene(*take, tmp_path / "ema.csv").measured, expected, atol=1e-4)


def test_a_long_recording_needs_an_excerpt_which_keeps_its_times(take):
    audio = np.random.default_rng(0).uniform(-0.5, 0.5, 130 * 16000).astype(np.float32)
    soundfile.write(take[0], audio, 16000, "FLOAT")
    times = np.arange(13000) / 100
    write_csv(take[1], times, times[:, None], ["LA"])
    with pytest.raises(AaitkError, match="at most 120 s"):
        read_scene(*take)
    scene = read_scene(*take, start=60, end=125)
    np.testing.assert_array_equal(scene.audio, audio[60 * 16000 : 125 * 16000])
    assert (scene.start, scene.end) == (scene.times[0], scene.times[-1]) == (60, 125)
    np.testing.assert_allclose(scene.predicted[:, 0], scene.times, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,TT_x\n0,1\n0.1,2\n0,3\n", "must rise"),
        ("time_s,TT_x\n0,1\n,2\n", "row 2 has no time"),
        ("time_s,TT_x,tt_x\n0,1,2\n", "same name"),
        ("time_s,UL_x\n0,1\n", "none of the channels"),
    ],
)
def test_unusable_measurements(take, tmp_path, text, message):
    (tmp_path / "ema.csv").write_text(text)
    with pytest.raises(AaitkError, match=f"ema.csv.*{message}"):
        read_scene(*take, tmp_path / "ema.csv")


def test_files_of_different_lengths_are_questioned(take, caplog):
    write_csv(take[1], TIMES[:20], np.ones((20, 1)), ["LA"])
    read_scene(*take)
    assert "do they belong together" in caplog.text
