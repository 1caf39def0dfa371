"""The page on phones, tablets and projectors, and in a saved frame."""

from dataclasses import replace

import numpy as np
import pytest
from pages import PHONE_TIER, short_scene
from scenes import moving_scene

from aaitk.report.comparing import compared
from aaitk.report.page import write_page
from aaitk.report.scene import Match

NOTE = "Predicted by a model, in a typical mouth that is not the talker's own. " * 3
# The text of each element that is wider than its box or the screen. Only a label at the cursor may end in an ellipsis.
CUT_OFF = """[...document.querySelectorAll("body *:not(option, .readout dd, .plots *, .overview *, .plots, .overview)")]
  .filter((each) => each.checkVisibility() && each.textContent && !each.matches(":popover-open, main, .pane"))
  .filter((each) => {
    const { left, right } = each.getBoundingClientRect();
    const isClipped = getComputedStyle(each).overflowY !== "visible" && each.scrollHeight > each.clientHeight + 1;
    const isWider = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    return left < 0 || right > document.documentElement.clientWidth + 0.5 || isClipped || isWider;
  })
  .map((each) => each.textContent)"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, short = tmp_path_factory.mktemp("screens"), short_scene()
    tiers = [tier._replace(name=f"Annabel - {name}") for tier, name in zip(short.tiers, "abc", strict=True)]
    first = replace(short, title="2026-03-04_second_visit/annabel_sentence_12.wav", note=NOTE, tiers=tiers)
    both = compared(first, replace(first, title="teacher/take.wav", measured=None))
    both = replace(both, match=Match(np.array([[10, 10], [14, 14]]), "labels", "they share only 1 of their 9 words"))
    for name, scene in {"short": short, "long": moving_scene(seconds=100), "crowded": both}.items():
        write_page(scene, folder / f"{name}.html")
    return folder


def test_a_phone_shows_mouth_and_plots_at_once_and_is_used_by_touch(show, browser):
    page = show("short", 390, 760)
    assert page.box(".tract")["height"] > 150 and page.box(".overview")["bottom"] < 760
    assert page("pane.plots.axis.scale") > 200  # labels have as much room as on a wide screen
    (x, y), view = page.at(10.7), page.view
    page("PlotsPointer.holdMs = Infinity")  # on a busy machine, any swipe may start late
    browser.touch([(x, y), (x + 2, y + 30), (x + 3, y + 90)])
    assert (page.clock, page.view) == (10, view)
    browser.touch([(x, y), (x - 30, y), (x - 100, y)])
    assert page.at(10.7)[0] == pytest.approx(x - 100, abs=1.5) and page.clock == 10
    browser.touch([(180, y), (160, y), (140, y)], [(260, y), (280, y), (300, y)])
    assert np.ptp(page.view) == pytest.approx(np.ptp(view) / 2, rel=0.02)
    browser.touch([page.at(11.2, PHONE_TIER)])
    assert page("pane.selection") == [11, 11.5]
    page("PlotsPointer.holdMs = 100")
    browser.touch([page.at(11.1), page.at(11.2), page.at(11.3)], hold_ms=150)
    assert page("pane.selection") == pytest.approx([11.1, 11.3], abs=0.005)


def test_with_little_room_the_tongue_tip_is_still_plotted(show):
    assert show("long", 390, 760)("viewer.settings.signals") == ["UL_y", "LL_y", "TT_y"]


@pytest.mark.parametrize("width", [320, 390, 768])
def test_nothing_is_cut_off_and_panels_close(show, browser, width):
    page = show("crowded", width, 700)
    browser.press("n", "n", "n")
    assert page(CUT_OFF) == []
    seen = page("document.body.innerText")
    assert all(text in seen for text in (NOTE.strip(), "share only 1", "Annabel - b", "mm", "peak speed", "target"))
    assert page("pane.plots.rows.every((row) => !row.tier || row.heading > 0)")  # their names stand above them
    for panel in ("signals", "help"):
        page.click(f"nav [popovertarget={panel}]")
        assert page(f"[byId('{panel}').matches(':popover-open'), {CUT_OFF}]") == [True, []]
        page(f"byId('{panel}').scrollTo(0, 1e4)")
        page.click(f"#{panel} .close")
        assert page("document.querySelector(':popover-open')") is None


def test_text_and_mouth_grow_on_a_projector_and_a_saved_frame_explains_its_marks(show, browser):
    page, sizes = show("short"), []
    for screen in (1300, 730), (1920, 1080):
        browser.resize(*screen)
        row = page(f"pane.plots.layout()[{PHONE_TIER}].box.height")
        sizes.append([page.box("h1")["height"], page.box(".tract")["width"], row])
    assert np.divide(*sizes[::-1]).min() > 1.35
    browser.drag(page.at(10.9, PHONE_TIER))
    assert page("pane.selection") == [10.8, 11]
    page("pane.take.title = 'wide'")
    _, text = page.saved("wide_10.900s.png")
    marks = [
        "standard deviation",
        "measured",
        "plateau",
        "peak speed",
        "extremum",
        "cursor",
        "selection",
        "tongue\xa0tip",
    ]
    assert [each for each in [*marks, "last 120 ms", "no room", "Only the dots"] if each not in text] == []


def test_the_mouth_fills_the_screen_moves_and_is_saved(show, browser):
    page = show("long")
    browser.press("m")
    assert page.box(".tract")["height"] > 550 and page.box(".plots")["height"] == 0
    picture = "pane.part('tract').toDataURL()"
    before = page(picture)
    page.click(".overview")
    browser.press("Shift Right")
    assert page(picture) != before
    page.go_to(1.5)
    image, text = page.saved("take_1.500s.png")
    assert image.width == 1200 and len(np.unique(np.array(image.convert("L")))) > 100
    assert "a sensor" in text and "cursor" not in text
