import contextlib
import re
import shutil
from pathlib import Path

import pytest

import jaxsel
from experiments.served import Server
from tests.conftest import quick_compilation

STATIC = Path(jaxsel.__file__).parent / "web/static"
_TEST_NAMES = "--host-resolver-rules=MAP *.test 127.0.0.1"


@pytest.fixture
def serve(monkeypatch):
    """Starts `jaxsel serve`, and ends it with the test."""
    monkeypatch.setenv("XLA_FLAGS", quick_compilation())
    with contextlib.ExitStack() as servers:
        yield lambda path, *options: servers.enter_context(Server(path, *options))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[_TEST_NAMES])


@pytest.fixture
def screen():
    """The options of the browser's context. A module may try several."""
    return {}


@pytest.fixture
def errors():
    """What the browser's console has complained of. It must be empty when the test ends."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def visit(browser, errors, serve, request, screen):
    """Opens a tab, and gives the name if there is one. The tabs close before their server."""

    def visit(url, name=None):
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(url)
        if name:
            page.fill("#name", name)
            page.keyboard.press("Enter")
        return page

    with browser.new_context(**screen) as context:
        context.set_default_timeout(60_000)
        if not getattr(request.module, "WAITS_AS_A_PERSON", False):  # hundreds of waits add up
            script = re.sub(r"GLANCE_MS = \d+", "GLANCE_MS = 0", (STATIC / "dom.js").read_text())
            context.route(
                "**/dom.js",
                lambda route: route.fulfill(body=script, content_type="text/javascript"),
            )
        yield visit
