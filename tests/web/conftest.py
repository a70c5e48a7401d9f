import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def errors():
    """What the browser's console has complained of. It must be empty when the test ends."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def visit(browser, errors):
    """Opens a tab in one and the same browser profile, and gives the name if there is one."""

    def visit(url, name=None):
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(url)
        if name:
            if page.evaluate("localStorage.name"):
                page.click("#who")
            page.fill("#name", name)
            page.keyboard.press("Enter")
        return page

    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield visit
