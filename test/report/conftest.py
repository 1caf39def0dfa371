import pytest
from pages import Page


@pytest.fixture
def show(browser, pages):
    """Opens one of the `pages` of the test's file."""

    def opened(name, width=1300, height=800):
        browser.resize(width, height)
        browser.open(pages / f"{name}.html")
        assert page("pane.time") is not None
        return page

    page = Page(browser)
    browser.errors.clear()
    yield opened
    assert browser.errors == []
