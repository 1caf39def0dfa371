from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from scenes import PLACES, moving_scene

from aaitk.io.trajectory_files import read_csv
from aaitk.report.anatomy import MUSCLE, outlines


def shapes_at(scene, frame):
    positions = {sensor: scene.path(sensor, scene.predicted)[frame] for sensor in scene.sensors}
    return [outline.at(positions) for outline in outlines(scene)], positions


@given(st.lists(st.sampled_from(sorted(PLACES)), min_size=2, unique=True), st.integers(0, 99))
def test_tongue_and_lip_sensors_stay_on_an_outline_whichever_are_missing(sensors, frame):
    shapes, positions = shapes_at(moving_scene(sensors), frame)
    for sensor in set(sensors) - {"LI"}:
        assert np.linalg.norm(np.concatenate(shapes) - positions[sensor], axis=1).min() < 1e-6


@given(st.floats(-0.7, 0.7), st.complex_numbers(max_magnitude=200))
def test_the_head_follows_any_origin_and_tilt(tilt, origin):
    def moved(points):
        return (np.ascontiguousarray(points).view(complex) * np.exp(1j * tilt) + origin).view(float)

    still = moving_scene(predicted=np.tile(moving_scene().predicted[0], (100, 1)))
    shapes, _ = shapes_at(still, 0)
    moved_shapes, _ = shapes_at(replace(still, predicted=moved(still.predicted)), 0)
    np.testing.assert_allclose(np.concatenate(moved_shapes), moved(np.concatenate(shapes)), atol=1e-6)


def test_no_head_is_drawn_around_what_is_not_a_mouth():
    scene = moving_scene()
    assert outlines(replace(scene, predicted=scene.predicted - scene.predicted.mean(axis=0))) == []
    assert outlines(replace(scene, predicted=scene.predicted * np.tile([-1, 1], 6))) == []


def test_no_tongue_without_a_tongue_sensor():
    assert MUSCLE[0] in [outline.fill for outline in outlines(moving_scene(["UL", "TB"]))]
    assert MUSCLE[0] not in [outline.fill for outline in outlines(moving_scene(["UL", "LL"]))]


@pytest.mark.parametrize("speaker", ["small", "medium", "large"])
def test_the_tongue_stays_under_the_palate(demo_corpus, speaker):
    times, values, channels = read_csv(demo_corpus / speaker / f"{speaker}_001.csv")
    scene = moving_scene(times=times, channels=channels, predicted=values)
    (_, _, upper_head, *_), _ = shapes_at(scene, 0)
    assert Path(upper_head).contains_point((0, 25))
    for sensor in ("TT", "TB", "TD"):
        assert not Path(upper_head).contains_points(scene.path(sensor, values)).any()
