"""The main path in Firefox and in WebKit, through their own drivers."""

import glob
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from tests.web import simulated

pytestmark = pytest.mark.thorough
WAITS_AS_A_PERSON = True


def firefox():
    if not (driver := shutil.which("geckodriver")):
        pytest.skip("needs Firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


def webkit():
    """It needs a display, such as that of xvfb-run."""
    if not (driver := shutil.which("WebKitWebDriver")):
        pytest.skip("needs WebKitWebDriver")
    options = webdriver.WebKitGTKOptions()
    (options.binary_location, *_) = glob.glob("/usr/lib/*/webkit*/MiniBrowser")  # noqa: PTH207
    options.add_argument("--automation")
    return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(driver))


@pytest.mark.parametrize("launch", [firefox, webkit])
@pytest.mark.parametrize("width", [450, 1200])
def test_grading_undoing_and_the_verdict(tmp_path, serve, launch, width):
    selection = simulated.grades(tmp_path, tolerance=10)
    with launch() as browser:

        def find(selector):
            def visible(_):
                found = browser.find_elements(By.CSS_SELECTOR, selector)
                return next((each for each in found if each.is_displayed()), None)

            return WebDriverWait(browser, 60, 0.05).until(visible)

        def press(selector):
            ticket = find("#label[aria-busy=false] #item[data-ticket^=q]").get_attribute(
                "data-ticket"
            )
            find(selector() if callable(selector) else selector).click()
            find(f"#label[aria-busy=false] #item[data-ticket^=q]:not([data-ticket='{ticket}'])")

        browser.set_window_size(width, 800)
        browser.get(serve(selection.path).url)
        find("#name").send_keys("Ann", Keys.ENTER)
        press("#skip")
        press("#undo")
        while not browser.find_element(By.ID, "enough").is_displayed():
            press(lambda: f"#answers [data-key='{find('#item .markdown p').text[-1]}']")
        find("#enough a").click()
        assert find("#verdict.good h2").text == "Take strong"
        assert find("#people td").text == "Ann" and not selection.status().skipped
