import shutil

import numpy as np
import pytest

import jaxsel
from tests.helpers import command, simulated_arrays

HOSTILE = "<script>document.title='run'</script>[bold]"


def test_the_report_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    arrays = simulated_arrays(items=300)
    labels = arrays.pop("labels")
    best = (arrays["predictions"] == labels[:, None]).sum(axis=0).argmax()
    names = np.where(np.arange(6) == best, HOSTILE, list("abcdef"))
    selection = jaxsel.Selection.start(arrays | {"model_names": names}, tmp_path / "pick")
    for _ in range(3):
        selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(50)})
        selection.status()
    assert HOSTILE in command("status", selection.path)
    command("report", selection.path, "--out", tmp_path / "report.html")

    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == f"Take {HOSTILE}"
        assert "150\nlabels spent" in page.inner_text(".figures")
        assert "Simulated data" in page.inner_text("body")
        assert [page.locator(tag).count() for tag in ("script", "circle", "tr")] == [0, 4, 7]
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert len(requests) == 1
