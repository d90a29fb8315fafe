"""Fixtures for the browser tests: headless Chromium, which can reach only 127.0.0.1, and the dashboard in it."""

import os
import re
import shutil
from tempfile import TemporaryDirectory

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.select import Select

from harness import PATIENCE, wait_until

FLAGS = [
    "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1400,1600", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def on_path(program):
    return shutil.which(program) or pytest.fail(f"{program} is not on PATH; scripts/test installs it")


class Chromium(webdriver.Chrome):
    def get(self, url):
        """In a new tab, some versions of the driver return before the page's modules have run."""
        super().get(url)
        wait_until(lambda: self.execute_script("return document.readyState") == "complete", "the page to load")


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    # Chromium leaves a socket's folder behind. pytest's own folders are too long for a socket's path.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        service = Service(on_path("chromedriver"), env=os.environ | {"TMPDIR": folder})
        with Chromium(service=service, options=options) as driver:
            driver.set_script_timeout(PATIENCE)
            yield driver


@pytest.fixture
def browser(chromium):
    """A tab of its own, so that no token or script outlives its test."""
    first = chromium.current_window_handle
    chromium.switch_to.new_window("tab")
    chromium.get_log("browser")
    yield chromium
    chromium.close()
    chromium.switch_to.window(first)


class Dashboard:
    """In a selector, `@name` stands for `[data-field=name]`."""

    def __init__(self, browser, gateway):
        self.browser = browser
        browser.get(gateway.admin_url)

    @staticmethod
    def css(selector):
        return re.sub(r"@([\w-]+)", r"[data-field=\1]", selector)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, self.css(selector))

    def visible(self, selector):
        return wait_until(lambda: [each for each in self.all(selector) if each.is_displayed()], selector)[0]

    def texts(self, selector):
        # One script, so that a refresh cannot replace an element between finding and reading it.
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((each) => each.checkVisibility()).map((each) => each.innerText)", self.css(selector))

    def text(self, selector):
        return next(iter(self.texts(selector)), "")

    def until(self, selector, condition, seconds=PATIENCE):
        try:
            wait_until(lambda: condition(self.texts(selector)), selector, seconds)
        except TimeoutError:
            pytest.fail(f"{selector} still reads {self.texts(selector)}")

    def shows(self, selector, part):
        self.until(selector, lambda texts: texts and part in texts[0])

    def reads(self, selector, *whole, seconds=PATIENCE):
        """Waits until these are the texts of all the visible matches. With none, that nothing shows."""
        self.until(selector, lambda texts: [text for text in texts if text] == list(whole), seconds)

    def ready(self, selector):
        button = self.visible(selector)
        wait_until(lambda: button.get_attribute("aria-disabled") != "true", f"{selector} to take a press")
        return button

    def press(self, selector):
        self.ready(selector).send_keys(Keys.ENTER)

    def question(self):
        return wait_until(lambda: alert_is_present()(self.browser), "a question")

    def type(self, selector, *keys):
        field = self.visible(selector)
        field.clear()
        field.send_keys(*keys)

    def choose(self, selector, label):
        Select(self.visible(selector)).select_by_visible_text(label)

    def sign_in(self, token):
        self.type("#sign-in input", token, Keys.ENTER)

    def explain(self, url, headers=""):
        self.type("#explain [name=headers]", headers)
        self.type("#explain [name=url]", url, Keys.ENTER)

    def explains(self, wanted):
        """Waits until the explanation has these terms. None stands for one that must be absent."""
        def holds(texts):
            answer = dict(zip(texts[::2], texts[1::2]))
            return answer and all(answer.get(term) == text for term, text in wanted.items())

        self.until("#explain dl > *", holds)


@pytest.fixture
def dashboard(browser):
    """`dashboard(running)` opens that gateway's dashboard."""
    return lambda running: Dashboard(browser, running)
