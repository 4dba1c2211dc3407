"""The flame graph page, in a real browser."""
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.programs import run
from support.workloads import SOURCES

ROW_HEIGHT = 20


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,700",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")

    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


@pytest.fixture
def show(browser, smolder, scratch):
    def show_page(*command):
        run(smolder, "record", "-F", 997, "-o", scratch / "page.html", "--", *command, check=True)
        browser.get((scratch / "page.html").as_uri())

    yield show_page
    assert browser.get_log("browser") == []


def text_of(browser, element):
    return browser.find_element(By.ID, element).text


def point_at(browser, across, row):
    box = browser.find_element(By.ID, "graph").rect
    actions = ActionChains(browser, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(
        int(box["x"] + across * box["width"]), int(box["y"] + (row + 0.5) * ROW_HEIGHT)
    )
    return actions


def percentage(text):
    return float(re.search(r"\(([\d.]+)%\)", text).group(1))


def test_zoom_and_search(browser, show, workload):
    show(workload("split.c"), 1)
    assert "whole stacks" in text_of(browser, "banner")

    # all, split, _start, two of libc's, main, and then heavy to the left of light.
    point_at(browser, 0.9, 6).click().perform()
    assert text_of(browser, "focus").startswith("light: ")
    assert percentage(text_of(browser, "focus")) == pytest.approx(25, abs=7)
    point_at(browser, 0.1, 6).perform()
    assert text_of(browser, "tooltip-name") == "light"

    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    point_at(browser, 0.2, 6).perform()
    assert text_of(browser, "tooltip-name") == "heavy"

    ActionChains(browser).send_keys("/", "^hea.y$").perform()
    assert percentage(text_of(browser, "matched")) == pytest.approx(75, abs=7)
    ActionChains(browser).send_keys("(").perform()
    assert "Not a valid" in text_of(browser, "matched")


def test_a_hostile_name_is_shown_as_text(browser, show, chain, scratch):
    name = '</script><b id=injected>&"\\'
    run("objcopy", "--redefine-sym", f"main={name}", chain, scratch / "hostile", check=True)
    show(scratch / "hostile", 0.3)

    point_at(browser, 0.5, 5).perform()
    assert text_of(browser, "tooltip-name") == name
    assert browser.find_elements(By.ID, "injected") == []


def test_a_deep_graph_scrolls_to_its_leaf(browser, show, workload):
    show(workload("recurse.c"), 0.3, 900)
    browser.execute_script(f"document.getElementById('viewport').scrollTop = {ROW_HEIGHT * 890}")
    scrolled = browser.execute_script("return document.getElementById('viewport').scrollTop")

    point_at(browser, 0.5, 906 - scrolled / ROW_HEIGHT).perform()
    assert text_of(browser, "tooltip-name") == "spin"


def test_a_switch_shows_python_frames_alone(browser, show):
    show("/usr/bin/python3", SOURCES / "python/cases.py", "through_c")
    browser.find_element(By.ID, "python-only").click()

    names = []
    for row in range(2, 6):
        point_at(browser, 0.6, row).perform()
        names.append(text_of(browser, "tooltip-name"))
    assert names == ["<module>", "through_c", "g", "h"]
    assert "cases.py" in text_of(browser, "tooltip-detail")
