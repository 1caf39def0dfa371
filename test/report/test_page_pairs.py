"""The page of two recordings."""

from dataclasses import replace

import pytest
from scenes import moving_scene, worded

from aaitk.report.comparing import compared
from aaitk.report.page import write_page

WORDS = 2  # the row


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The upper lip's height is 5 + 3 sin(2 pi t), and the teacher's is 2 mm more."""
    folder = tmp_path_factory.mktemp("pairs")
    first = worded(moving_scene(seconds=2, title="anna"), "I liked um that", [0, 0.5, 1, 1.5, 2])
    second = moving_scene(seconds=4, title="teacher")
    second = replace(second, predicted=second.predicted + 2)
    for name, words in {"same": "i _ liked that,", "different": "she _ likes dogs"}.items():
        write_page(compared(first, worded(second, words, [0, 1, 2.5, 3, 4])), folder / f"{name}.html")
    return folder


def test_a_word_is_heard_in_both_and_the_table_keeps_its_order(show, browser):
    page = show("same")
    assert page.box(".pane")["right"] < page.box(".pane + .pane")["left"]
    assert page("byId('timing').selectedOptions[0].text") == "Timing matched by labels"
    browser.drag(page.at(0.7, WORDS))
    browser.press("x", "Space")
    assert page("[pane.take.title, pane.selection, viewer.player.from]") == ["teacher", [2.5, 3], 2.5]
    browser.press("Space", "x")
    browser.drag(page.at(1.2, WORDS))
    browser.press("x")
    assert page.texts(".heard .details") == ["teacher has nothing that matches the selection."]
    browser.press("x")
    assert page("pane.selection") == [1, 1.5]
    page("byId('layout').focus()")
    browser.press("Down")
    page.go_to(0.25)
    assert page.box(".pane + .pane")["width"] == 0 and "teacher" in page.texts("#key-other")[0]
    for _ in range(2):
        assert page.texts(".heard thead th") == ["anna", "teacher", "difference"]
        assert page.texts(".heard tbody tr:first-child td") == ["8.0", "7.0", "−1.0"]
        browser.press("x")
    page("byId('timing').focus()")
    browser.press("Down")
    assert page.texts(".heard tbody tr:first-child td") == ["8.0", "10.0", "+2.0"]


def test_different_sentences_are_as_spoken_and_both_are_searched(show, browser):
    page = show("different")
    assert page("byId('timing').value") == "spoken" and "share only 0 of their 4 and 3" in page.texts("#remarks")[0]
    browser.press("f", *"like", "Enter", "Enter")
    assert page.texts("#status") == ["2 of 2, in teacher"] and page("pane.selection") == [2.5, 3]
    browser.press("x", "Space")
    assert page.texts(".heard .ended, #play") == ["Play", "anna has ended, at 2.000 s."]
    browser.press("x")
    assert page("[pane.selection, pane.time]") == [[2.5, 3], 2.75]
    other, view = page.middle(".pane:not(.heard) .plots"), page.view
    browser.wheel(other, down=-240)
    browser.touch([other, (other[0], other[1] - 40), (other[0], other[1] - 90)])
    assert page("pane.take.title") == "teacher" and page.view != view
