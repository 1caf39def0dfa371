import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scenes import moving_scene

import aaitk
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.origin import Origin
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import write_csv
from aaitk.measures.landmarks import MOMENTS
from aaitk.report.comparing import compared
from aaitk.report.viewing import view
from aaitk.trajectories import Trajectories

MOVING = moving_scene(seconds=2)
TIMES = MOVING.times + 0.0125


@pytest.fixture
def take(tmp_path):
    soundfile.write(tmp_path / "take.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 32320), 16000)
    write_csv(tmp_path / "take.csv", TIMES, MOVING.predicted, MOVING.channels)
    return {"audio": tmp_path / "take.wav", "trajectories": tmp_path / "take.csv"}


def scene_of(take, signals=(), **options):
    return view(**take | options, signals=signals)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat", ".ssff", ".Sound", ".ark"])
def test_every_format_gives_its_values_times_error_bars_and_origin(take, tmp_path, suffix):
    values, origin = np.outer(TIMES, [1, 2]).astype(np.float32), Origin("predicted", "tcn", speaker="anna")
    track = Trajectories(values, ("TT_x", "TT_y"), 100, start=0.0125, mouth="anna", deviations=values / 2)
    replace(track, origin=origin).write(tmp_path / f"own{suffix}", error_bars=True)
    scene = scene_of(take, trajectories=tmp_path / f"own{suffix}")
    np.testing.assert_allclose(scene.times, TIMES)
    np.testing.assert_allclose(scene.column("TT_y", scene.predicted), 2 * TIMES, atol=1e-4)
    np.testing.assert_allclose(scene.column("TT_y", scene.deviation), TIMES, atol=1e-4)
    assert scene.kind == "predicted" and "model tcn" in scene.note and "mouth of anna" in scene.note


def test_a_table_with_no_record_is_never_guessed_at(take):
    scene = scene_of(take, measured=take["trajectories"])
    assert scene.kind == "unknown" and "does not say whether" in scene.note


def test_a_table_with_any_sensor_keeps_its_further_columns(take, tmp_path):
    (tmp_path / "a.txt").write_text("time_s\tV_x\tV_y\tLA\tV_y_sd\n0\t1\t2\t3\t4\n0.1\t1\t2\t3\t4\n")
    scene = scene_of(take, trajectories=tmp_path / "a.txt")
    assert scene.channels[:3] == ["V_x", "V_y", "LA"] and scene.deviation[0, 1] == 4


def test_speed_lip_aperture_and_constriction_degree_are_signals(take, tmp_path):
    (tmp_path / "palate.csv").write_text("x,y\n-5,8\n-20,12\n-40,12\n-55,11\n")
    scene = scene_of(take, ["tt_SPEED", "TBCD", "LA"], palate=tmp_path / "palate.csv")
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
    write_csv(take["trajectories"], TIMES, predicted, MOVING.channels)
    phones = [Interval(n / 2, (n + 1) / 2, label) for n, label in enumerate(labels.split())]
    write_textgrid(tmp_path / "take.TextGrid", {"phones": phones})
    scene = scene_of(take, labels=tmp_path / "take.TextGrid")
    assert (scene.column("LA", scene.predicted).min() < scene.head.shut) == meet


@pytest.mark.parametrize("options", [{}, {"palate": "tongue"}, {"gestures": ["a=tb_x:min"], "threshold": 0.3}])
def test_landmarks_are_those_of_measure_in_any_part(take, tmp_path, options):
    phones = [Interval(0.5, 0.7, "t"), Interval(0.7, 1.1, "a"), Interval(1.2, 1.5, "k"), Interval(1.5, 1.9, "t")]
    write_textgrid(tmp_path / "take.TextGrid", {"phones": phones}, {"tones": [(0.8, "H*")]})
    longer = moving_scene(seconds=2.3)  # so that the last movement ends well within the file
    write_csv(take["trajectories"], longer.times, longer.predicted, longer.channels)
    rows = [row for row in aaitk.measure(take["trajectories"], **options).tokens.to_pylist() if not row["problem"]]
    scene = scene_of(take, start=0.4, end=2, **options, labels=tmp_path / "take.TextGrid")
    found = [each for each in scene.gestures if each.times]
    assert rows and [each.label for each in found] == [row["label"] for row in rows]
    assert [each.times for each in found] == [[row[f"{key}_s"] for key in MOMENTS] for row in rows]
    assert scene.tiers[1] == ("tones", [(0.8, 0.8, "H*")], True)


def test_an_interview_is_shown_with_no_options(take, tmp_path):
    write_textgrid(tmp_path / "take.TextGrid", {"Anna": [Interval(0, 2, "the transcript")]})
    anna, bob = [Interval(0.5, 0.7, "t̪"), Interval(0.7, 1, "ŋ")], [Interval(1.2, 1.5, "kʰ"), Interval(1.5, 1.7, "d")]
    tiers = {"Anna - words": [Interval(0.5, 1, "tung")], "Anna - phones": anna, "Bob - phones": bob}
    write_textgrid(tmp_path / "take.aligned.TextGrid", tiers | {"doubts": [Interval(1.5, 1.9, "does not fit: do")]})
    scene = scene_of(take)
    assert [tier.name for tier in scene.tiers] == [*tiers, "doubts"] and scene.sounds.nasals == [(0.7, 1)]
    assert "kʰ" in {each.label for each in scene.gestures if each.times} and len(scene.phones) > 4
    assert [each.problem for each in scene.gestures if each.label == "d"] == ["the alignment is doubtful"]


def test_labels_that_do_not_fit_refuse_a_view_only_if_they_were_asked_for(take, tmp_path, caplog):
    write_textgrid(tmp_path / "take.TextGrid", {"phones": [Interval(0, 9, "a")]})
    assert not scene_of(take).tiers and "No labels are shown" in caplog.text
    with pytest.raises(AaitkError, match="take.TextGrid"):
        scene_of(take, labels=tmp_path / "take.TextGrid")


def test_two_recordings_of_one_name_are_told_apart(take, tmp_path):
    for folder in ("anna", "teacher"):
        (tmp_path / folder).mkdir()
        shutil.copy(take["audio"], tmp_path / folder)
    for other, titles in {"teacher": ("anna-take", "teacher-take"), "anna": ("take.wav (1)", "take.wav (2)")}.items():
        second = {"compare": tmp_path / other / "take.wav", "compare_trajectories": take["trajectories"]}
        scene = scene_of(take, audio=tmp_path / "anna/take.wav", **second)
        assert (scene.title, scene.other.title) == titles


def test_tiers_are_shown_though_none_holds_phones(take, tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", {"words": [Interval(0, 2, "hi")], "notes": [Interval(0, 2, "loud")]})
    scene = scene_of(take, labels=tmp_path / "a.TextGrid")
    assert [tier.name for tier in scene.tiers] == ["words", "notes"] and not scene.gestures


def test_measurements_are_matched_by_name_and_time_and_keep_their_gaps(take, tmp_path):
    times = np.arange(376) / 250
    values = np.outer(times, [-14, -1, 1])
    values[(times > 0.5) & (times < 0.6)] = np.nan
    write_csv(tmp_path / "ema.csv", times, values, ["TT_x", "TT_y", "UI_x"])
    expected = np.where(((TIMES > 0.5) & (TIMES < 0.6)) | (TIMES > 1.504), np.nan, -TIMES.clip(max=1.5))
    scene = scene_of(take, measured=tmp_path / "ema.csv")
    np.testing.assert_allclose(scene.column("TT_y", scene.measured), expected, atol=1e-4)
    assert "shifted" not in "".join(scene.remarks)


def test_measurements_of_another_mouth_are_shifted_alike_in_any_part_and_say_so(take, tmp_path):
    write_csv(tmp_path / "ema.csv", TIMES, MOVING.predicted + np.tile([90, -40], 6), MOVING.channels)
    scene = scene_of(take, start=0.3, end=0.6, palate="tongue", measured=tmp_path / "ema.csv")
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
    scene = scene_of(take, palate="tongue")
    for signals, stretches in [("TT_y TT_speed TTCD", [(0.4975, 0.9975)]), ("LA LP", [(1.4975, 2.0025)]), ("TD_y", [])]:
        for signal in signals.split():
            np.testing.assert_allclose(scene.rebuilt_stretches(signal), stretches, atol=1e-4)
    assert scene.all_remarks == ["Grey stretches are rebuilt, not measured: tongue tip, lower lip."]
    measured_part = scene_of(take, start=0, end=0.4)
    assert measured_part.all_remarks == []
    assert "take.wav is partly rebuilt" in compared(measured_part, scene).all_remarks[-1]


def test_rebuilt_stretches_are_not_shown_as_measured(take, tmp_path):
    marks = np.eye(5)[:, [2, 3]]
    channels = ("TT_y", "TTCD", "UL_y", "LL_y", "LA", "LP", "LL_rebuilt", "TT_rebuilt")
    cleaned = Trajectories(np.c_[np.ones((5, 6)), marks], channels, 10, origin=Origin("measured", cleaned=True))
    scene = scene_of(take, trajectories=cleaned, measured=cleaned)
    gaps = [np.flatnonzero(np.isnan(column)).tolist() for column in scene.measured.T[:6]]
    assert gaps == [[3], [3], [], [2], [2], [2]]


def test_a_long_recording_needs_a_part_which_keeps_its_times(take):
    audio = np.arange(901 * 16000, dtype=np.int32).astype(np.int16)
    soundfile.write(take["audio"], audio, 16000)
    take["trajectories"] = Trajectories(np.arange(9010)[:, None] / 10, ("LA",), 10)
    with pytest.raises(AaitkError, match="at most 15 minutes"):
        scene_of(take)
    scene = scene_of(take, start=60, end=65)
    np.testing.assert_array_equal(scene.audio * 32768, audio[60 * 16000 : 65 * 16000])
    assert (scene.start, scene.end) == (scene.times[0], scene.times[-1]) == (60, 65)
    np.testing.assert_allclose(scene.predicted[:, 0], scene.times, atol=1e-4)


@pytest.mark.parametrize(("name", "start", "message"), [("UI_x", 0, "none of the"), ("TT_x", 100, "runs from 100 to")])
def test_measurements_of_other_channels_or_times_are_refused(take, name, start, message):
    with pytest.raises(AaitkError, match=message):
        scene_of(take, measured=Trajectories(np.ones((200, 1)), (name,), 100, start=start))


def test_files_of_different_lengths_are_questioned(take, caplog):
    write_csv(take["trajectories"], TIMES[:20], MOVING.predicted[:20], MOVING.channels)
    scene_of(take)
    assert "do they belong together" in caplog.text


def test_a_view_of_no_speech_says_so_even_if_it_has_one_frame(take):
    soundfile.write(take["audio"], np.zeros(500), 16000)
    scene = scene_of(take, trajectories=None, model="mini")
    assert scene.note.startswith("take.wav seems to hold no speech.") and len(scene.times) == 1
