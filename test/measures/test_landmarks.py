import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

import aaitk
from aaitk.ema.signals import lowpass
from aaitk.measures.landmarks import Curve, NoGesture, TangentialCurve


def gesture(times, start, rise, hold, fall, up=10.0, down=8.0):
    """Half-cosine movements, whose speed is at 20% of its peak at asin(0.2) / pi of the way."""

    def step(first, length):
        return (1 - np.cos(np.pi * np.clip((times - first) / length, 0, 1))) / 2

    def moments(first, length):
        return first + length * np.array([np.arcsin(0.2) / np.pi, 0.5, 1 - np.arcsin(0.2) / np.pi])

    leave = start + rise + hold
    return up * step(start, rise) - down * step(leave, fall), np.r_[moments(start, rise), moments(leave, fall)]


def find_landmarks(height, rate, first_s, start, end, threshold=0.2):
    return Curve(height, rate, first_s, threshold).landmarks(start, end)


def tangential(path, rate, first_s, start, end):
    return TangentialCurve(path, path[:, -1], rate, first_s).landmarks(start, end)


def six(marks):
    return np.array(marks[:3] + marks[4:7])


@pytest.mark.parametrize("rate", [100, 250])
@pytest.mark.parametrize("ripple", [0, 0.04])
def test_closed_form_movements_are_right_within_one_sample(rate, ripple):
    random, times = np.random.default_rng(0), np.arange(2 * rate) / rate
    for _ in range(50):
        start, rise, hold, fall = random.uniform([0.6, 0.1, 0, 0.1], [0.8, 0.16, 0.15, 0.16])
        height, expected = gesture(times, start, rise, hold, fall)
        on_plateau = np.sin(np.pi * np.clip((times - start - rise) / hold, 0, 1)) ** 2
        height += ripple * (on_plateau * np.sin(2 * np.pi * 15 * times) + random.normal(0, 0.4, len(times)))
        marks = find_landmarks(lowpass(height, rate, 20), rate, 0, start + rise - 0.03, start + rise + hold + 0.03)
        np.testing.assert_allclose(six(marks), expected, atol=1 / rate)
        np.testing.assert_allclose(marks[7:], [10, 8, 5 * np.pi / rise, 4 * np.pi / fall], rtol=0.05)
        assert marks[2] <= marks[3] <= marks[4]


@pytest.mark.parametrize("rate", [100, 250, 400])
def test_tangential_landmarks_follow_the_path_and_not_its_height(rate):
    """Each movement is a quarter of a circle, along which the height's own speed peaks much earlier or later."""
    random, times = np.random.default_rng(0), np.arange(2 * rate) / rate
    for _ in range(50):
        start, rise, hold, fall = random.uniform([0.6, 0.1, 0, 0.1], [0.8, 0.16, 0.15, 0.16])
        angle, expected = gesture(times, start, rise, hold * (hold > 0.03), fall, np.pi / 2, np.pi / 2)
        path = 10 * np.c_[np.cos(angle), np.sin(angle)]
        marks = tangential(path, rate, 0, expected[2] - 0.02, expected[3] + 0.02)
        np.testing.assert_allclose(six(marks), expected, atol=1 / rate)
        chord = 20 * np.sin(np.pi / 4 * 0.99)
        np.testing.assert_allclose(marks[7:], [chord, chord, 2.5 * np.pi**2 / rise, 2.5 * np.pi**2 / fall], rtol=0.04)


def test_tangential_thresholds_count_from_the_least_speed_as_in_mview():
    """On an ellipse the speed never falls to 0."""
    times = np.arange(500) / 250
    angle = 2 * np.pi * (times - 1.001) / 0.4
    marks = tangential(np.c_[3 * np.sin(angle), 8 * np.cos(angle)], 250, 0, 0.95, 1.05)
    edge = np.arcsin(np.sqrt((4**2 - 3**2) / (8**2 - 3**2))) * 0.4 / (2 * np.pi)
    expected = 1.001 + np.array([edge - 0.2, -0.1, -edge, 0, edge, 0.1, 0.2 - edge])
    np.testing.assert_allclose(marks[:7], expected, atol=0.001)


def test_a_sine_between_samples_with_another_threshold():
    times = 0.0125 + np.arange(200) / 100
    marks = find_landmarks(5 * np.cos(2 * np.pi * (times - 1.004) / 0.3), 100, times[0], 0.95, 1.05, threshold=0.5)
    np.testing.assert_allclose(marks[:7], 1.004 + 0.025 * np.array([-5, -3, -1, 0, 1, 3, 5]), atol=0.002)


def test_a_small_gesture_keeps_its_own_movements_beside_a_large_one():
    times = np.arange(500) / 250
    small, expected = gesture(times, 1, 0.1, 0.02, 0.1, 3, 3)
    marks = find_landmarks(small + gesture(times, 0.7, 0.1, 0.02, 0.1, 15, 15)[0], 250, 0, 1.07, 1.15)
    np.testing.assert_allclose(six(marks), expected, atol=0.004)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda height, times: 0 * height, "no extremum"),
        (lambda height, times: 30 * times, "no extremum"),
        (lambda height, times: -height, "no extremum"),
        (lambda height, times: 0.1 * np.sin(90 * times), "no movement"),
        (lambda height, times: np.where(abs(times - 1) < 0.005, np.nan, height), "gap in the token"),
        (lambda height, times: np.where(abs(times - 0.9) < 0.005, np.nan, height), "gap in the movement in"),
        (lambda height, times: height[times < 1.1], "movement out is cut off"),
    ],
)
@pytest.mark.parametrize("find", [find_landmarks, lambda height, *rest: tangential(height[:, None], *rest)])
def test_no_landmark_is_made_up(change, problem, find):
    times = np.arange(500) / 250
    with pytest.raises(NoGesture, match=problem):
        find(change(gesture(times, 0.85, 0.15, 0, 0.15)[0], times), 250, 0, 0.96, 1.04)


@pytest.mark.parametrize("is_tangential", [False, True])
def test_landmarks_are_in_order_or_refused_on_any_signal(is_tangential):
    random, found = np.random.default_rng(1), 0
    for _ in range(500):
        path = lowpass(random.normal(size=(2, random.integers(3, 150))).cumsum(1), 100, random.choice([0, 8, 20])).T
        height, start = path[:, 1], random.uniform(0, len(path) / 100)
        token = 100, 0, start, start + random.uniform(0, 0.2)
        try:
            marks = tangential(path, *token) if is_tangential else find_landmarks(height, *token)
        except NoGesture:
            continue
        found += 1
        assert (np.diff(marks[:7]) >= 0).all() and min(marks[7:]) > 0 and 0 <= marks[0] < marks[6] < len(height) / 100
    assert found > 50


def test_agreement_with_the_marks_of_a_real_corpus(real_data):
    stem = real_data / "emu" / "dfg91_s1em_0666"
    track, errors = aaitk.read_ema(stem.with_suffix(".t_tip")), []
    for suffix, channel, sign in (
        (".ttcoda", "TT_y", 1),
        (".tb", "TD_y", 1),
        (".tbvowel", "TD_y", -1),
        (".jawvowel", "LI_y", -1),
    ):
        marked = np.loadtxt(stem.with_suffix(suffix), skiprows=3, usecols=0).tolist()
        height = sign * lowpass(track[channel], track.rate, 20)
        errors += list(six(find_landmarks(height, track.rate, 0, marked[3] - 0.1, marked[3] + 0.1)) - six(marked))
    assert (np.abs(errors) <= 0.015).sum() >= 22, np.round(errors, 3)


@pytest.mark.parametrize(("samples", "rate", "cutoff"), [(301, 100, 20), (997, 250, 20), (4000, 1250, 5)])
def test_the_filter_is_a_butterworth_run_both_ways(samples, rate, cutoff):
    walks = 50 + np.random.default_rng(0).normal(0, 0.3, (3, samples)).cumsum(axis=1)
    expected = sosfiltfilt(butter(4, cutoff, fs=rate, output="sos"), walks, padlen=samples - 1)
    np.testing.assert_allclose(lowpass(walks, rate, cutoff), expected, atol=1e-3)
