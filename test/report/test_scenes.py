import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scenes import moving_scene

import aaitk
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import write_csv
from aaitk.measures.landmarks import MOMENTS
from aaitk.measures.study import Settings
from aaitk.report.comparing import compared
from aaitk.report.scenes import Inverter, Recording, read_scene
from aaitk.trajectories import Trajectories

MOVING = moving_scene(seconds=2)
TIMES = MOVING.times + 0.0125


@pytest.fixture
def take(tmp_path):
    soundfile.write(tmp_path / "take.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 32320), 16000)
    write_csv(tmp_path / "take.csv", TIMES, MOVING.predicted, MOVING.channels)
    return Recording(tmp_path / "take.wav", tmp_path / "take.csv")


def scene_of(take, signals=(), settings=None, **files):
    return read_scene(replace(take, **files), settings or Settings(), signals)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat", ".ssff", ".Sound", ".ark"])
def test_every_format_gives_its_values_times_and_error_bars(take, tmp_path, suffix):
    values = np.outer(TIMES, [1, 2]).astype(np.float32)
    track = Trajectories(values, ("TT_x", "TT_y"), 100, start=0.0125, mouth="anna", deviations=values / 2)
    track.write(tmp_path / f"own{suffix}", error_bars=True)
    (tmp_path / "channels.txt").write_text("TT_x\nTT_y\nTT_x_sd\nTT_y_sd\n")
    scene = scene_of(take, trajectories=tmp_path / f"own{suffix}")
    np.testing.assert_allclose(scene.times, TIMES)
    np.testing.assert_allclose(scene.column("TT_y", scene.predicted), 2 * TIMES, atol=1e-4)
    np.testing.assert_allclose(scene.column("TT_y", scene.deviation), TIMES, atol=1e-4)
    assert scene.kind == "predicted" and ("anna" in scene.note) == (suffix in (".npz", ".mat"))


def test_a_table_with_any_sensor_keeps_its_further_columns(take, tmp_path):
    (tmp_path / "a.txt").write_text("time_s\tV_x\tV_y\tLA\tV_y_sd\n0\t1\t2\t3\t4\n1\t1\t2\t3\t4\n")
    scene = scene_of(take, trajectories=tmp_path / "a.txt")
    assert scene.channels[:3] == ["V_x", "V_y", "LA"] and scene.deviation[0, 1] == 4


@pytest.mark.parametrize("name", ["own.Sound", "own.ark"])
def test_a_format_without_names_needs_their_list(take, tmp_path, name):
    Trajectories(np.ones((200, 2), np.float32), ("TT_x", "TT_y"), 100).write(tmp_path / name)
    with pytest.raises(AaitkError, match="channels.txt"):
        scene_of(take, trajectories=tmp_path / name)


def test_speed_lip_aperture_and_constriction_degree_are_signals(take, tmp_path):
    (tmp_path / "palate.csv").write_text("x,y\n-5,8\n-20,12\n-40,12\n-55,11\n")
    scene = scene_of(take, ["tt_SPEED", "TBCD", "LA"], Settings(palate=tmp_path / "palate.csv"))
    assert scene.shown_signals == ["TT_speed", "TBCD", "LA"]
    column = lambda name: scene.column(name, scene.predicted)  # noqa: E731
    np.testing.assert_allclose(column("TT_speed")[10:-10], 2 * np.pi * 3, rtol=0.01)
    np.testing.assert_allclose(column("TBCD"), 12 - column("TB_y"), atol=1e-3)
    with pytest.raises(AaitkError, match="no signal XY to show; choose among UL_x"):
        scene_of(take, ["XY"])


def test_without_a_palate_there_is_no_constriction(take):
    assert not [name for name in scene_of(take).channels if name.endswith(("CD", "CP"))]


@pytest.mark.parametrize(("labels", "meet"), [("m a t a", True), ("t a k a", False)])
def test_labels_tell_whether_a_dip_is_a_closure(take, tmp_path, labels, meet):
    predicted = MOVING.predicted.copy()
    predicted[:, :4] = 12, 5, 10, -18
    predicted[:, 3] += 3 * np.cos(4 * np.pi * (TIMES - 0.25))  # the lips are closest at 0.25 s, 0.75 s, ...
    write_csv(take.trajectories, TIMES, predicted, MOVING.channels)
    phones = [Interval(n / 2, (n + 1) / 2, label) for n, label in enumerate(labels.split())]
    write_textgrid(tmp_path / "take.TextGrid", {"phones": phones})
    scene = scene_of(take, labels=tmp_path / "take.TextGrid")
    assert (scene.column("LA", scene.predicted).min() < scene.head.shut) == meet


@pytest.mark.parametrize("options", [{}, {"palate": "tongue"}, {"gestures": ["a=tb_x:min"], "threshold": 0.3}])
def test_landmarks_are_those_of_measure_in_any_part(take, tmp_path, options):
    phones = [Interval(0.5, 0.7, "t"), Interval(0.7, 1.1, "a"), Interval(1.2, 1.5, "k"), Interval(1.5, 1.9, "t")]
    write_textgrid(tmp_path / "take.TextGrid", {"phones": phones}, {"tones": [(0.8, "H*")]})
    longer = moving_scene(seconds=2.3)  # so that the last movement ends well within the file
    write_csv(take.trajectories, longer.times, longer.predicted, longer.channels)
    rows = [row for row in aaitk.measure(take.trajectories, **options).tokens.to_pylist() if not row["problem"]]
    scene = scene_of(take.part(0.4, 2), settings=Settings(**options), labels=tmp_path / "take.TextGrid")
    assert rows and [each.label for each in scene.gestures] == [row["label"] for row in rows]
    assert [each.times for each in scene.gestures] == [[row[f"{key}_s"] for key in MOMENTS] for row in rows]
    assert scene.tiers[1] == ("tones", [(0.8, 0.8, "H*")], True)


def test_tiers_are_shown_though_none_holds_phones(take, tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", {"words": [Interval(0, 2, "hi")], "notes": [Interval(0, 2, "loud")]})
    scene = scene_of(take, labels=tmp_path / "a.TextGrid")
    assert [tier.name for tier in scene.tiers] == ["words", "notes"] and not scene.gestures


def test_measurements_are_matched_by_name_and_time_and_keep_their_gaps(take, tmp_path):
    times = np.arange(376) / 250
    values = np.outer(times, [7, -1])
    values[(times > 0.5) & (times < 0.6)] = np.nan
    write_csv(tmp_path / "ema.csv", times, values, ["UI_x", "Tt Y"])
    expected = np.where(((TIMES > 0.5) & (TIMES < 0.6)) | (TIMES > 1.5), np.nan, -TIMES)
    scene = scene_of(take, measured=tmp_path / "ema.csv")
    np.testing.assert_allclose(scene.column("TT_y", scene.measured), expected, atol=1e-4)
    assert "shifted" not in "".join(scene.remarks)


def test_measurements_of_another_mouth_are_shifted_alike_in_any_part_and_say_so(take, tmp_path):
    write_csv(tmp_path / "ema.csv", TIMES, MOVING.predicted + np.tile([90, -40], 6), MOVING.channels)
    scene = scene_of(take.part(0.3, 0.6), settings=Settings(palate="tongue"), measured=tmp_path / "ema.csv")
    assert {"LA", "LP", "TTCD"} < set(scene.channels) and "shifted by up to 90 mm" in scene.remarks[0]
    positions = [scene.channels.index(name) for name in [*MOVING.channels, "LA", "LP"]]
    np.testing.assert_allclose(scene.measured[:, positions], scene.predicted[:, positions], atol=1e-3)


@pytest.mark.parametrize(("scale", "is_doubted"), [((1, 1), False), ((0.1, 0.1), True), ((-1, 1), True)])
def test_a_shift_does_not_hide_a_wrong_unit_or_axis(take, tmp_path, scale, is_doubted):
    write_csv(tmp_path / "ema.csv", TIMES, MOVING.predicted * np.tile(scale, 6) + 30, MOVING.channels)
    assert ("in mm, with x forward" in scene_of(take, measured=tmp_path / "ema.csv").remarks[-1]) == is_doubted


def test_rebuilt_stretches_are_marked_in_all_that_is_made_from_them(take, tmp_path):
    marks = [(TIMES > 0.5) & (TIMES < 1), TIMES > 1.5, TIMES < 0]
    channels = [*MOVING.channels, "TT_rebuilt", "LL_rebuilt", "TD_rebuilt"]
    write_csv(tmp_path / "take.csv", TIMES, np.column_stack([MOVING.predicted, *marks]), channels)
    scene = scene_of(take, settings=Settings(palate="tongue"))
    for signals, stretches in [("TT_y TT_speed TTCD", [(0.4975, 0.9975)]), ("LA LP", [(1.4975, 2.0025)]), ("TD_y", [])]:
        for signal in signals.split():
            np.testing.assert_allclose(scene.rebuilt_stretches(signal), stretches, atol=1e-4)
    assert scene.all_remarks == ["Grey stretches are rebuilt, not measured: tongue tip, lower lip."]
    measured_part = scene_of(take.part(0, 0.4))
    assert measured_part.all_remarks == []
    assert "take.wav is partly rebuilt" in compared(measured_part, scene).all_remarks[-1]


def test_rebuilt_stretches_are_not_shown_as_measured(take, tmp_path):
    cleaned = tmp_path / "cleaned.csv"
    rows = [f"{step / 10},1,1,1,1,1,1,0,{int(step == 2)},{int(step == 3)}" for step in range(5)]
    cleaned.write_text("\n".join(["time_s,TT_y,TTCD,UL_y,LL_y,LA,LP,UL_rebuilt,LL_rebuilt,TT_rebuilt", *rows]))
    scene = scene_of(take, trajectories=cleaned, measured=cleaned)
    gaps = [np.flatnonzero(np.isnan(column)).tolist() for column in scene.measured.T[:6]]
    assert gaps == [[3], [3], [], [2], [2], [2]]


def test_a_long_recording_needs_a_part_which_keeps_its_times(take):
    audio = np.arange(901 * 16000, dtype=np.int32).astype(np.int16)
    soundfile.write(take.audio, audio, 16000)
    write_csv(take.trajectories, np.arange(9010) / 10, np.arange(9010)[:, None] / 10, ["LA"])
    with pytest.raises(AaitkError, match="at most 15 minutes"):
        take.part(0, np.inf)
    scene = scene_of(take.part(60, 65))
    np.testing.assert_array_equal(scene.audio * 32768, audio[60 * 16000 : 65 * 16000])
    assert (scene.start, scene.end) == (scene.times[0], scene.times[-1]) == (60, 65)
    np.testing.assert_allclose(scene.predicted[:, 0], scene.times, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,TT_x\n0,1\n0.1,2\n0,3\n", "does not advance"),
        ("time_s,TT_x\n0,1\n,2\n", "time is missing"),
        ("time_s,TT_x,tt_x\n0,1,2\n", "same name"),
        ("time_s,UI_x\n0,1\n1,1\n", "none of the channels"),
        ("time_s,TT_x\n100,1\n101,1\n", "from 100 to 101 s, outside"),
    ],
)
def test_unusable_measurements(take, tmp_path, text, message):
    (tmp_path / "ema.csv").write_text(text)
    with pytest.raises(AaitkError, match=f"ema.csv.*{message}"):
        scene_of(take, measured=tmp_path / "ema.csv")


def test_files_of_different_lengths_are_questioned(take, caplog):
    write_csv(take.trajectories, TIMES[:20], np.ones((20, 1)), ["LA"])
    scene_of(take)
    assert "do they belong together" in caplog.text


def test_times_in_microseconds_are_questioned_at_once(take, caplog):
    write_csv(take.trajectories, 1e6 * MOVING.times, MOVING.predicted, MOVING.channels)
    tracemalloc.start()
    try:
        scene_of(take)
        assert tracemalloc.get_traced_memory()[1] < 1e8 and "do they belong together" in caplog.text
    finally:
        tracemalloc.stop()


def test_a_view_of_no_speech_says_so_even_if_it_has_one_frame(take):
    soundfile.write(take.audio, np.zeros(500), 16000)
    scene = scene_of(take, trajectories=Inverter("mini"))
    assert scene.note.startswith("take.wav seems to hold no speech.") and len(scene.times) == 1
