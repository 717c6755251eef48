"""Pages in headless Chromium, which can reach no network."""

import os
import shutil
from pathlib import Path

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--mute-audio",
    "--window-size=1200,900",
]


def start_chromium():
    """A Selenium driver, or None where Chromium or its driver is not on the PATH."""
    from selenium import webdriver

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # whom the sandbox refuses
    for flag in FLAGS + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """An open page. Its parts are named by CSS selectors."""

    def __init__(self, driver, path):
        self.driver = driver
        driver.get(Path(path).absolute().as_uri())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def wait_for(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.run(f"return {condition}"))

    def screenshot(self, path):
        self.driver.set_window_size(
            1200, min(self.run("return document.body.scrollHeight"), 5000) + 150
        )
        self.driver.save_screenshot(str(path))
        self.driver.set_window_size(1200, 900)


@pytest.fixture(scope="session")
def chromium():
    driver = start_chromium() or pytest.skip("no chromium and chromedriver on the PATH")
    yield driver
    driver.quit()


@pytest.fixture
def open_page(chromium):
    """Opens a file as a `Page`. The test fails on any warning or error in the console."""
    yield lambda path: Page(chromium, path)
    messages = chromium.get_log("browser")
    chromium.get("about:blank")
    assert not [each["message"] for each in messages if each["level"] in ("WARNING", "SEVERE")]
