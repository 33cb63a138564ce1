"""The page's main jobs in Firefox, which Playwright cannot drive as Debian builds it."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from support.browser import own_environment
from support.product import eventually
from support.restrictions import need

pytestmark = pytest.mark.slow

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = os.environ.get("GECKODRIVER") or shutil.which("geckodriver")
# The page is at 127.0.0.1, so with no names to resolve, Firefox reaches nothing else.
QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


class Firefox:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def until(self, condition):
        redrawn = [StaleElementReferenceException]
        return WebDriverWait(self.driver, 60, 0.1, redrawn).until(lambda _: condition())

    def find(self, selector):
        return self.until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def click(self, selector):
        self.until(lambda: self.find(selector).click() or True)

    def click_start(self, selector):
        field = self.find(selector)
        start = 16 - field.size["width"] // 2
        ActionChains(self.driver).move_to_element_with_offset(field, start, 0).click().perform()

    def shows(self, selector, text):
        self.until(lambda: text in self.find(selector).text)

    def type(self, keys):
        """Key by key, into whatever has the focus."""
        actions = ActionChains(self.driver)
        for key in keys:
            actions.send_keys(key).pause(0.1)
        actions.perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    need(FIREFOX and GECKODRIVER, "Firefox or geckodriver is not on PATH")
    downloads, options = tmp_path_factory.mktemp("downloads"), webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    for name, value in (QUIET | saving).items():
        options.set_preference(name, value)
    with own_environment() as env:
        # Given a path, Selenium downloads no driver.
        service = webdriver.FirefoxService(GECKODRIVER, env=env)
        with webdriver.Firefox(options, service) as driver:
            driver.set_window_size(1280, 1000)
            yield Firefox(driver, downloads)


def test_a_range_and_a_filter_are_typed_and_back_undoes_them(sidecar, firefox):
    firefox.driver.get(f"{sidecar.url}/?since=2026-09-01&until=2026-09-10&model=by-hand")
    firefox.shows("main", "No calls match")
    firefox.click_start("#since")
    firefox.type("09292026")
    button = firefox.find("[data-key='unit points']")
    ActionChains(firefox.driver).click_and_hold(button).pause(0.4).release().perform()
    firefox.shows("[data-tile=tokens]", "11,990 tokens")
    firefox.shows("#units [aria-pressed=true]", "Points")
    firefox.find(".chart canvas")

    firefox.driver.get(f"{sidecar.url}/?since=14d&view=coverage")
    firefox.shows("[aria-label=Model]", "gemini-2.5-pro")
    firefox.find("[aria-label=Model]").send_keys("")
    firefox.type("gpt")
    Select(firefox.find("select.add")).select_by_visible_text("glm-5")
    assert firefox.driver.current_url.endswith("model=gpt-5&model=glm-5")
    for _ in range(2):
        firefox.driver.back()
    assert "model" not in firefox.driver.current_url


def test_a_day_that_does_not_exist_is_refused(sidecar, firefox):
    firefox.driver.get(f"{sidecar.url}/?since=2026-09-05&until=2026-12-31&view=coverage")
    firefox.find(".tiles")
    firefox.click_start("#since")
    firefox.type([*"1131", Keys.ENTER])
    firefox.shows("#date-trouble", "does not exist")
    assert "since=2026-09-05" in firefox.driver.current_url


def test_a_session_is_explored_and_saved_in_chinese(mixed, firefox):
    firefox.driver.get(f"{mixed.url}/?since=all&view=sessions&model=glm-4.*&lang=zh-CN")
    firefox.click("[data-key='csv sessions']")
    (saved,) = eventually(lambda: list(firefox.downloads.glob("*.csv")))
    eventually(lambda: "+08:00" in saved.read_text("utf-8-sig"))
    firefox.click("tbody a")
    plot = firefox.find(".u-over")
    fifth = plot.size["width"] // 5
    ActionChains(firefox.driver).move_to_element_with_offset(plot, -fifth, 0).perform()
    firefox.shows(".tip", "Read 的返回结果使上下文增加约 35,000 Token")
    ActionChains(firefox.driver).move_to_element_with_offset(plot, 2 * fifth, 0).click().perform()
    firefox.shows("dialog", "缓存中断（切换了模型）")
    firefox.click("dialog .close")
    firefox.until(lambda: "call=" not in firefox.driver.current_url)
    firefox.driver.back()
    firefox.shows("main", "1 个会话")
