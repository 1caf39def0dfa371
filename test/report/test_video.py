"""The video, judged by decoding it."""

from dataclasses import replace

import av
import numpy as np
import pytest
from matplotlib.figure import Figure
from scenes import mended_scene, moving_scene

from aaitk.__main__ import main
from aaitk.ema.palate import FROM_TONGUE, Palate
from aaitk.report import video
from aaitk.report.head_drawing import IDLE
from aaitk.report.mouth_plot import MouthPlot
from aaitk.report.scene import REBUILT_COLOUR
from aaitk.report.video import write_video

TT_COLOUR = (0xD5, 0x5E, 0x00)


def decoded(path):
    """Each picture by its time; and the sound with its first sample's time and its rate."""
    with av.open(path) as file:
        frames = list(file.decode())
    pictures = {each.time: each.to_ndarray(format="rgb24") for each in frames if isinstance(each, av.VideoFrame)}
    sounds = [each for each in frames if isinstance(each, av.AudioFrame)]
    return pictures, np.hstack([each.to_ndarray()[0] for each in sounds]), sounds[0].time, sounds[0].rate


def tip_height(picture):
    """Of the tongue tip's dot or trail, in pixels; NaN without one."""
    rows, _ = np.nonzero(np.abs(picture[:330, :680].astype(int) - TT_COLOUR).max(axis=2) < 20)
    return -rows.min() if len(rows) > 25 else np.nan


def test_a_movement_comes_with_its_sound_and_nothing_is_shown_past_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "PAGE_SECONDS", 0.3)
    plain = moving_scene(seconds=0.6)
    predicted = np.tile(plain.predicted[0], (50, 1))
    predicted[40:, plain.channels.index("TT_y")] += 6
    audio = plain.audio * (np.arange(len(plain.audio)) >= 0.4 * 16000)
    scene = replace(plain, audio=audio, start=7, times=7 + plain.times[:50], predicted=predicted, signals=["TT_y"])
    write_video(scene, tmp_path / "take.mp4")

    pictures, sound, first, rate = decoded(tmp_path / "take.mp4")
    heights = np.array(list(map(tip_height, pictures.values())))
    assert list(pictures) == pytest.approx(np.arange(30) / 50)
    assert first + np.argmax(np.abs(sound) > 0.3) / rate == pytest.approx(0.4, abs=0.002)
    assert list(pictures)[np.argmax(heights > heights[0] + 15)] == pytest.approx(0.4)
    assert np.isfinite(heights[:25]).all() and np.isnan(heights[26:]).all()


def test_it_says_when_a_constriction_is_not_to_a_real_palate():
    scene = moving_scene(seconds=0.1, channels=["TTCD"], predicted=np.ones((10, 1)), signals=["TTCD"])
    video._draw_still_parts(figure := Figure(), replace(scene, palate=Palate(np.eye(2), FROM_TONGUE)))
    assert FROM_TONGUE in figure.texts[-1].get_text()


def test_the_command_writes_what_presentation_programs_play(demo_corpus, tmp_path):
    take, other, out = *sorted((demo_corpus / "medium").glob("*.flac"))[:2], tmp_path / "a:b take.MP4"
    options = ["--model", "mini", "--start", "0.5", "--end", "0.71", "--compare", other, "--signals", "LA"]
    assert main(["view", *map(str, [take, *options, "--out", out])]) == 0
    with av.open(str(out)) as file:
        picture, sound = (stream.codec_context for stream in file.streams)
        assert (picture.name, picture.pix_fmt, sound.name, sound.rate) == ("h264", "yuv420p", "aac", 48000)
    assert out.read_bytes().index(b"moov") < out.read_bytes().index(b"mdat")


def test_a_rebuilt_sensor_and_a_lip_without_its_sensor_are_grey():
    mouth = MouthPlot(Figure().subplots(), mended_scene(), weight=1, letter=9)
    fills = [[mark.fill for mark in mouth.moment(frame)] for frame in (70, 170, 20)]
    assert [(own.count(REBUILT_COLOUR), own.count(IDLE[0])) for own in fills] == [(1, 0), (0, 1), (0, 0)]
