import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaitk.config.system import TargetSettings
from aaitk.dsp.clock import frame_times
from aaitk.ema.mouth import Mouth, completed, moments
from aaitk.ema.targets import choose_channels, fit_to_frames, make_targets, without_stretches
from aaitk.io.interval import Interval
from aaitk.trajectories import Trajectories

rates = st.sampled_from([50, 100, 100.08, 200, 250, 500, 1250])


def targets_of(columns, rate, channels=None, origin=False, **settings):
    track = Trajectories(np.column_stack(list(columns.values())).astype(np.float32), tuple(columns), rate)
    return make_targets(track, channels or list(columns), TargetSettings(**settings), origin)


@given(rates, st.floats(0.04, 2))
def test_a_constant_is_unchanged_to_both_edges(rate, seconds):
    targets = targets_of({"TT_x": np.full(round(rate * seconds), 50.0)}, rate)
    assert len(targets) > 0
    np.testing.assert_allclose(targets, 50, atol=1e-4)


@given(rates)
def test_ends_that_differ_by_ten_millimetres_do_not_ring(rate):
    times = np.arange(round(2 * rate)) / rate
    targets = targets_of({"TT_x": 5 * times}, rate)[:, 0]
    np.testing.assert_allclose(targets, 5 * frame_times(len(targets)), atol=0.05)


@given(rates, st.floats(0.5, 5))
def test_slow_movement_is_read_at_the_frame_centres(rate, hertz):
    targets = targets_of({"TT_x": np.sin(2 * np.pi * hertz * np.arange(round(3 * rate)) / rate)}, rate)[:, 0]
    expected = np.sin(2 * np.pi * hertz * frame_times(len(targets)))
    np.testing.assert_allclose(targets[30:-30], expected[30:-30], atol=0.015)


@pytest.mark.parametrize(("hertz", "cutoff", "gain"), [(16, 10, 0), (15, 20, 1), (98, 10, 0)])
def test_the_cutoff_holds_and_nothing_folds_down(hertz, cutoff, gain):
    targets = targets_of({"TT_x": np.sin(2 * np.pi * hertz * np.arange(1500) / 500)}, 500, cutoff_hz=cutoff)
    assert np.abs(targets[40:-40]).max() == pytest.approx(gain, abs=0.02)


def test_one_nan_is_bridged_and_a_long_gap_is_masked_in_its_sensor_alone():
    ramp = np.linspace(0, 10, 500)
    clean = targets_of({"TT_x": ramp, "UL_x": ramp}, 250)
    holed = ramp.copy()
    holed[50], holed[250:350] = np.nan, np.nan
    targets = targets_of({"TT_x": holed, "UL_x": ramp}, 250)
    masked = np.isnan(targets[:, 0])
    np.testing.assert_array_equal(targets[:, 1], clean[:, 1])
    np.testing.assert_allclose(frame_times(len(masked))[masked][[0, -1]], [1.0, 1.4], atol=0.011)
    np.testing.assert_allclose(targets[~masked, 0], clean[~masked, 0], atol=1e-4)


def test_tract_variables_come_from_the_uncentred_positions():
    places = {"TT_x": -3, "TT_y": 4, "UL_x": 10, "UL_y": 2, "LL_x": 4, "LL_y": -6}
    columns, wanted = {name: np.full(50, value) for name, value in places.items()}, ["TTCL", "LA", "LP", "TBCL"]
    np.testing.assert_allclose(targets_of(columns, 100, wanted, origin=True)[7], [-0.6, 10, 7, np.nan], atol=1e-5)
    assert np.isnan(targets_of(columns, 100, wanted, origin=False)[:, 0]).all()


def test_an_unusable_stretch_takes_out_its_sensor_and_what_is_made_from_it():
    track = Trajectories(np.ones((200, 4), np.float32), ("UL_x", "UL_y", "LL_x", "LL_y"), 100)
    targets = make_targets(without_stretches(track, [Interval(0.5, 1, "LL")]), ["UL_x", "LL_x", "LA"], TargetSettings())
    assert np.isnan(targets).sum(axis=0).tolist() == [0, 51, 51]


def test_targets_are_cut_or_masked_but_never_stretched():
    targets = np.arange(3.0)[:, None]
    np.testing.assert_array_equal(fit_to_frames(targets, 2)[:, 0], [0, 1])
    np.testing.assert_array_equal(fit_to_frames(targets, 4)[:, 0], [0, 1, 2, np.nan])


def test_a_mouth_pools_frames():
    frames = np.random.default_rng(0).normal(100, 3, (90, 3))
    frames[:, 1], frames[:, 2], frames[5, 0] = 7, np.nan, np.nan
    mouth = Mouth.from_moments([moments(frames[:10]), moments(frames[10:])])
    assert (mouth.mean[0], mouth.scale[0]) == pytest.approx((np.nanmean(frames[:, 0]), np.nanstd(frames[:, 0])))
    np.testing.assert_allclose(mouth.to_mm(mouth.to_z(frames)), frames, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_what_a_speaker_lacks_is_placed_in_their_own_frame(seed):
    channels = ["TD_x", "TD_y", "UL_x", "UL_y", "LI_x", "LI_y", "LP", "LA"]
    shape, rng = np.array([-50, 0, 10, 5, -5, -20, 8, 25]), np.random.default_rng(seed)
    truth = np.array([shape + [x, y, x, y, x, y, x, 0] for x, y in rng.uniform(-100, 100, (4, 2))])
    means = truth.copy()
    means[1:, 4:6] = means[2, :2] = means[3, 2:4] = means[3, 6:] = np.nan
    mouths = completed([Mouth(mean, mean * 0 + 1 + number) for number, mean in enumerate(means)], channels)
    np.testing.assert_allclose([mouth.mean for mouth in mouths], truth, atol=1e-3)
    assert mouths[3].scale.tolist() == [4, 4, 2, 2, 1, 1, 2, 2]


def test_a_speaker_with_nothing_usable_gets_the_average_mouth():
    mouths = [Mouth(np.array(mean), np.ones(2)) for mean in ([0.0, 10], [100, 120], [np.nan, np.nan])]
    np.testing.assert_allclose(completed(mouths, ["TT_x", "UL_x"])[2].mean, [50, 65], atol=1e-3)


def test_points_without_ema_names_are_all_learnt_unless_others_were_asked_for():
    present = {"velum_y", "velum_x", "velum_z", "root_x", "root_y"}
    assert choose_channels(TargetSettings(), present, False) == ("root_x", "root_y", "velum_x", "velum_y")
    assert choose_channels(TargetSettings(sensors=("tip",)), present, False) == ()


def test_a_mask_reaches_the_signals_that_a_table_has_derived_from_the_sensor():
    track = Trajectories(np.ones((5, 4), np.float32), ("UL_y", "LA", "TTCD", "LL_y"), 100, start=10)
    gaps = np.isnan(without_stretches(track, [Interval(10.01, 10.02, "UL")]).values)
    assert np.argwhere(gaps).tolist() == [[1, 0], [1, 1], [2, 0], [2, 1]]
