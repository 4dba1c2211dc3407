import pytest

from support.browser import Page, open_browser


@pytest.fixture(scope="session")
def browser():
    with open_browser() as driver:
        yield driver


@pytest.fixture
def page(browser):
    browser.get_log("browser")
    yield Page(browser)
    browser.get("about:blank")

    # Some tests make a request fail, or read pixels. Anything else is a fault, a blocked load too.
    log = browser.get_log("browser")
    assert [entry for entry in log if entry["source"] not in ("network", "rendering")] == []
