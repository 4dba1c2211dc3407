"""Drives the flame graph page and the view in headless Chromium, with a pointer and keys."""
import os
import re
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

ROW_HEIGHT = 20


def open_browser():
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
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1000",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")

    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def percentage(text):
    return float(re.search(r"\(([\d.]+)%\)", text).group(1))


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def point(self, across, row, canvas="#graph"):
        """Actions that begin at a share of the width and a row in view. Row -1 is the lowest."""
        box = self.driver.execute_script(
            "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", canvas
        )
        y = (box["top"] if row >= 0 else box["bottom"]) + (row + 0.5) * ROW_HEIGHT
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + across * box["width"]), int(y)
        )
        return actions

    def name_at(self, *place):
        self.point(*place).perform()
        return self.text("#tooltip-name")

    def column_at(self, across, rows):
        return [self.name_at(across, row) for row in rows]

    def colour_at(self, across, row):
        """Red, green and blue, from above the box's text."""
        script = """const [across, y] = arguments, canvas = document.getElementById('graph');
            return [...canvas.getContext('2d').getImageData(across * canvas.width, y, 1, 1).data]"""
        return tuple(self.driver.execute_script(script, across, row * ROW_HEIGHT + 1)[:3])
