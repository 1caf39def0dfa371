from xml.etree import ElementTree

import numpy as np
import pytest
from scenes import moving_scene

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.report.figure import draw_figure, write_figure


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
        drawn = [line.get_ydata() for line in plots[name].lines]
        np.testing.assert_array_equal(drawn, [predicted[:, column], measured[:, column]])


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(AaitkError, match=r"\.png, \.pdf or \.svg"):
        write_figure(moving_scene(), tmp_path / "figure.docx")
    assert not list(tmp_path.iterdir())
