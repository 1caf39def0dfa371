from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager
from pages import short_scene
from scenes import mended_scene, moving_scene

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval, LabelTier
from aaitk.report.figure import draw_figure, write_figure
from aaitk.report.head_drawing import MUSCLE
from aaitk.report.scene import REBUILT_COLOUR, Gesture


def plots_of(scene):
    """By the last line of each one's name."""
    return {axes.get_ylabel().split("\n")[-1]: axes for axes in draw_figure(scene).axes}


def test_names_and_labels_stay_text(tmp_path):
    title, label = r"$\nosuch$ <b>&amp; 你好.wav", "$a^^$"
    scene = moving_scene(["TT"], title=title, channels=["$_$_x", "$_$_y"], phones=[Interval(0.1, 0.9, label)])
    write_figure(scene, tmp_path / "figure.svg")
    texts = {text.text for text in ElementTree.parse(tmp_path / "figure.svg").iterfind(".//{*}text")}
    assert {title, label, "$_$_y (mm)"} <= texts


@pytest.mark.parametrize(("name", "magic"), [("figure.PNG", b"\x89PNG"), ("figure.pdf", b"%PDF")])
def test_formats_even_without_a_sensor(tmp_path, name, magic):
    write_figure(moving_scene(channels=["LA"], predicted=np.ones((100, 1))), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(magic)
    assert b"/Type3" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(("title", "is_drawn"), [("\u24b6", True), ("\U0010fffd", False)])
def test_another_font_gives_what_the_usual_one_lacks(tmp_path, caplog, title, is_drawn):
    """Of matplotlib's own fonts, STIX has the circled A and DejaVu Sans does not."""
    write_figure(moving_scene(channels=["LA"], predicted=np.ones((100, 1)), title=title), tmp_path / "figure.png")
    assert ("no font here" not in caplog.text) == is_drawn


def test_a_font_that_was_installed_after_matplotlib_made_its_list_is_found(tmp_path, caplog, monkeypatch):
    listed = font_manager.fontManager.ttflist
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [each for each in listed if each.name == "DejaVu Sans"])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [each.fname for each in listed if "STIX" in each.name])
    write_figure(moving_scene(channels=["LA"], predicted=np.ones((100, 1)), title="\u24b6"), tmp_path / "figure.png")
    assert "no font here" not in caplog.text


def test_the_key_explains_every_mark():
    scene = short_scene()
    key = " ".join(text.get_text() for text in draw_figure(replace(scene, other=scene)).axes[1].get_legend().texts)
    marks = ["tongue tip", "measured", "deviation", "onset", "peak speed", "extremum", "plateau", "boundary", "no room"]
    assert [each for each in marks if each not in key] == []


@pytest.mark.parametrize("suffix", [".pdf", ".svg"])
def test_every_kind_of_mark_is_drawn_as_vectors(tmp_path, suffix):
    scene = short_scene()
    write_figure(replace(scene, other=scene), path := tmp_path / f"figure{suffix}")
    assert path.read_bytes().startswith(b"%PDF") or f"fill: {MUSCLE[0]}" in path.read_text("utf-8")


def test_an_empty_channel_gets_no_panel():
    predicted = np.ones((100, 4))
    predicted[:, 2:] = np.nan
    scene = moving_scene(channels=["TT_x", "TT_y", "LI_x", "LI_y"], predicted=predicted)
    assert [name for name in plots_of(scene) if "_" in name] == ["TT_y (mm)"]


def test_each_channel_is_plotted_under_its_own_name():
    predicted = np.random.default_rng(0).normal(size=(100, 5))
    measured = predicted + 1
    measured[10:20] = np.nan
    channels = ["TTCL", "TT_y", "TT_z", "TT_x", "LA"]
    plots = plots_of(moving_scene(channels=channels, predicted=predicted, measured=measured, signals=channels))
    for column, name in enumerate(["TTCL", "TT_y (mm)", "TT_z (mm)", "TT_x (mm)", "LA (mm)"]):
        drawn = [line.get_ydata() for line in plots[name].lines[:2]]
        np.testing.assert_array_equal(drawn, [predicted[:, column], measured[:, column]])


def test_an_axis_holds_the_error_band_and_the_measurement():
    predicted = moving_scene().predicted
    measured = predicted + 20
    measured[5] = np.nan
    scene = moving_scene(measured=measured, deviation=np.full_like(predicted, 5), signals=["UL_x"])
    low, high = plots_of(scene)["UL_x (mm)"].get_ylim()
    assert 0 < low < 12 - 3 - 5 and 12 + 3 + 20 < high < 40


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(AaitkError, match=r"\.png, \.pdf or \.svg"):
        write_figure(moving_scene(), tmp_path / "figure.docx")
    assert not list(tmp_path.iterdir())


def test_every_tier_is_shown_and_a_label_without_room_leaves_a_sign():
    sentence = "a sentence that is far too long for the tenth of a second that it has"
    words = LabelTier("words", [Interval(0, 0.5, "whole"), Interval(0.5, 0.6, sentence), Interval(0.6, 0.602, "tiny")])
    tones = LabelTier("tones", [Interval(0.3, 0.3, "H*")], are_points=True)
    plots = plots_of(moving_scene(tiers=[words, tones]))
    whole, cut = (text.get_text() for text in plots["words"].texts)
    assert whole == "whole" and cut.endswith("…") and sentence.startswith(cut[:-1])
    (hidden,) = plots["words"].collections[0].get_paths()
    assert hidden.get_extents().intervalx == pytest.approx([0.6, 0.602])
    assert [(text.get_text(), text.get_position()[0]) for text in plots["tones"].texts] == [("H*", 0.3)]


def test_landmarks_lie_on_their_own_signal():
    times = [0.1, 0.2, 0.3, 0.35, 0.4, 0.5, 0.6]
    scene = moving_scene(["TT"], gestures=[Gesture("t", "TT_y", times)], signals=["TT_y", "TT_x"])
    plots = plots_of(scene)
    marks = np.vstack([line.get_xydata() for line in plots["TT_y (mm)"].lines if line.get_marker() != "None"])
    np.testing.assert_allclose(
        marks[marks[:, 0].argsort()].T, [times, -4 + 3 * np.sin(2 * np.pi * np.array(times))], atol=1e-6
    )
    assert {line.get_marker() for line in plots["TT_x (mm)"].lines} == {"None"}


def test_a_rebuilt_stretch_does_not_pass_for_data():
    figure = draw_figure(mended_scene())
    mouth, key, _, tip, dorsum = figure.axes
    grey = [np.isfinite(mark.points) for mark in mouth.artists[0].marks if mark.edge == REBUILT_COLOUR]
    assert np.nonzero(grey)[1].tolist() == list(range(50, 100))
    np.testing.assert_allclose(tip.collections[-1].get_paths()[0].get_extents().intervalx, [0.495, 0.995])
    assert len(dorsum.collections) == len(tip.collections) - 1
    assert "Only the coloured paths" in key.texts[0].get_text() and "rebuilt" in figure.get_suptitle()
