import re
import shutil

import numpy as np
import pytest

import jaxsel
from jaxsel.report.selection.page import render
from tests.helpers import command, simulated_arrays, write_rows

HOSTILE = "<script>document.title='run'</script>[bold]"


@pytest.mark.slow
def test_the_report_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    arrays = simulated_arrays(items=300)
    labels = arrays.pop("labels")
    best = (arrays["predictions"] == labels[:, None]).sum(axis=0).argmax()
    names = np.where(np.arange(6) == best, HOSTILE, list("abcdef"))
    selection = jaxsel.Selection.start(
        arrays | {"model_names": names},
        tmp_path / "pick",
        items=write_rows(
            tmp_path / "items.csv", [{"item_id": n, "text": HOSTILE} for n in range(300)]
        ),
        title="Replaced",
        description=HOSTILE,
    )
    for _ in range(3):
        selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(50)})
        selection.status()
    selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(20, uniform=True)})
    assert HOSTILE in command("status", selection.path)
    command("report", selection.path, "--out", tmp_path / "report.html", "--title", HOSTILE)

    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == page.inner_text(".description") == HOSTILE
        assert page.inner_text("#verdict h2") == f"Take {HOSTILE}"
        assert HOSTILE in page.inner_text(".example p")
        assert "150\nchoosing\n0\nconfirming\n20\nmeasuring" in page.inner_text(".figures")
        assert "On the uniform sample" in page.inner_text("#breakdown")
        assert "Simulated data" in page.inner_text("body")
        counts = [page.locator(tag).count() for tag in ("script", "circle", "#leaders tr")]
        assert counts == [0, 5, 7]
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert len(requests) == 1


def test_picked_labels_are_never_shown_as_a_measurement(tmp_path):
    arrays = simulated_arrays(items=300)
    labels = arrays.pop("labels")
    selection = jaxsel.Selection.start(arrays, tmp_path / "pick")
    assert re.findall(r'<section id="(\w+)', render(selection.path)) == [
        "verdict",
        "leaders",
        "spending",
    ]
    selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(50)})
    page = render(selection.path)
    assert "has not been measured" in page and "--measure" in page
    (by_class,) = re.findall(r'id="breakdown".*?</section>', page, re.S)
    assert "do not measure" in by_class and "%" not in by_class


def test_one_model_with_every_label(tmp_path):
    arrays = {"predictions": np.array([[0], [1], [1], [1]]), "labels": np.array([0, 1, 1, 0])}
    page = render(jaxsel.Selection.start(arrays, tmp_path / "pick").path)
    assert "is 75.0%. That is exact" in page and "<b>4</b> brought along" in page
    assert "1 (50%)" in page and 'id="examples"' not in page
