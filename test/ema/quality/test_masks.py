"""A mask needs evidence that the coil, and not the mouth, has moved."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from aaitk.ema.quality.masks import MustChoose, check_talker
from aaitk.ema.reader import EmaReader
from aaitk.errors import AaitkError
from aaitk.trajectories import Trajectories

STEM_E2VA = EmaReader(sensors={"UL": 1, "LL": 2, "TD": 5, "TB": 6, "TT": 7}, rate=250, unit="mm", forward="x", up="z")


@cache
def visit(real_data, talker):
    files = sorted((real_data / "stem_e2va/matfiles").glob(f"{talker}*.mat"))[:16]
    return {file.stem: STEM_E2VA.track(file) for file in files}


def test_a_wide_open_vowel_stays_and_the_devices_glitches_go(real_data):
    sensors = {"TD": 2, "TB": 3, "TT": 5, "LI": 6, "UL": 7, "LL": 8}
    reader = EmaReader(sensors=sensors, forward="y", up="x", reference=[1, "1x", "1y"])
    masks = check_talker("A", [("sweep", reader.track(real_data / "ndi_wave/aomuke_000.tsv"))])
    assert all(mask.cause.startswith("spike") and not 13 < mask.start_s < 16 for mask in masks)
    assert any(mask.sensor == "TT" and mask.start_s < 2.61 < mask.end_s for mask in masks)


@pytest.mark.parametrize(("rate", "pixel_mm"), [(23, 0.001), (30, 1.5), (60, 0.001)])
def test_speech_at_a_videos_rate_has_no_spikes(real_data, rate, pixel_mm):
    def filmed(track):
        values = np.round(track.at(np.arange(0, track.times[-1], 1 / rate)) / pixel_mm) * pixel_mm
        return Trajectories(values.astype(np.float32), track.channels, rate)

    tracks = {name: filmed(track) for name, track in visit(real_data, "DPM").items()}
    assert check_talker("A", tracks.items()) == []
    tracks["DPMIJ01"].values[20, 0] += 30
    assert [(mask.recording, mask.sensor) for mask in check_talker("A", tracks.items())] == [("DPMIJ01", "UL")]


@pytest.mark.parametrize("talker", ["CXYF", "DPM", "JJWM"])
def test_of_a_step_the_right_side_is_masked_or_the_user_must_choose(real_data, talker):
    rng, tracks = np.random.default_rng(0), visit(real_data, talker)
    for trial in range(10):
        step, angle, moved = np.zeros((5, 3), np.float32), rng.uniform(0, 2 * np.pi), list(tracks)[3 + trial :]
        step[trial % 5, :2] = 15 * np.cos(angle), 15 * np.sin(angle)
        shifted = {
            name: replace(own, values=own.values + step.ravel() * (name in moved)) for name, own in tracks.items()
        }
        try:
            masks = check_talker("A", shifted.items(), may_be_several=True)
        except MustChoose as error:
            masks = [mask for mask in error.masks if "after" in mask.cause]
        assert [mask[:2] for mask in masks] == [(name, list(STEM_E2VA.sensors)[trial % 5]) for name in moved]


def test_head_sway_is_refused_unless_it_is_accepted(real_data):
    def swaying(track):
        return replace(track, values=track.values + np.outer(5 * np.sin(2 * track.times), [1, 0, 0] * 5))

    tracks = {name: swaying(track) for name, track in visit(real_data, "CXYF").items()}
    with pytest.raises(AaitkError, match="head movement has not been removed. Give reference="):
        check_talker("A", tracks.items())
    assert check_talker("A", tracks.items(), may_sway=True) == []


def test_times_are_the_recordings_own(caplog):
    values = np.outer(np.sin(np.arange(300) / 5), [3, 4]).astype(np.float32)
    values[100] += 9
    (mask,) = check_talker("A", [("late", Trajectories(values, ("TT_x", "TT_y"), 100, start=10))])
    assert mask[2:4] == pytest.approx((10.98, 11.03)) and "first at 11.00 s" in caplog.text
