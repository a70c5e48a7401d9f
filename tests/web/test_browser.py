"""The page in Chromium, against the real command, by keyboard wherever a user could."""

import re
import shutil
from pathlib import Path

import pytest

import jaxsel
from experiments.served import crowd
from tests.helpers import WORDS, rows
from tests.web import simulated

pytestmark = pytest.mark.slow
ITEM = "#label[aria-busy=false] #item[data-ticket^=q]"


def shown(page):
    return page.get_attribute(ITEM, "data-id")


def answer(page, keys):
    ticket = page.get_attribute(ITEM, "data-ticket")
    (page.keyboard.press if keys.startswith("Alt+") else page.keyboard.type)(keys)
    page.wait_for_selector(f"#label[aria-busy=false] #item:not([data-ticket='{ticket}'])")


def label_until_told_to_stop(page, keys_for):
    while page.wait_for_selector(f"{ITEM}, #enough:visible") and page.is_hidden("#enough"):
        answer(page, keys_for(page))


def download(page, name, folder):
    with page.expect_download() as started:
        page.press(f"a[href='{name}']", "Enter")
    started.value.save_as(folder / name)
    return folder / name


def confirm_and_report(page, selection, keys_for):
    """Returns the confirmed model. The test starts early, or counting would settle it first."""
    for _ in range(6):
        answer(page, keys_for(page))
    page.keyboard.press("Alt+o")
    page.wait_for_selector("#spending:has-text('6 ')")
    page.press("#confirm", "Enter")
    page.wait_for_selector("#verdict:has-text('Confirming')")
    page.keyboard.press("l")
    page.wait_for_selector(ITEM)
    page.wait_for_selector("#enough", state="hidden")
    label_until_told_to_stop(page, keys_for)
    page.keyboard.press("Alt+o")
    status = selection.status()
    assert status.confirmation.state == "confirmed"
    page.wait_for_selector(f"#verdict.good:has-text('Take {status.best}')")
    assert page.inner_text("#people td") == "Ann"
    report = download(page, "report.html", selection.path.parent)
    assert f"Take {status.best}" in report.read_text()
    return status.best


def test_classes_with_media_to_a_confirmed_and_measured_model(tmp_path, serve, visit):
    simulated.write_png(tmp_path / "cat.png")
    simulated.write_wav(tmp_path / "cat.wav")
    details = {"text": simulated.HOSTILE, "photo": "cat.png", "sound": "cat.wav"}
    selection, truth = simulated.classes(tmp_path, details=details, tolerance=15)
    (tmp_path / "rules.txt").write_text(simulated.HOSTILE)

    def keys_for(page):
        return str(1 + WORDS.index(truth[shown(page)]))

    server = serve(selection.path, "--instructions", tmp_path / "rules.txt")
    page = visit(server.url, "Ann")
    page.set_viewport_size({"width": 360, "height": 740})
    first = shown(page)
    assert page.inner_text("#item p") == page.inner_text("#instructions p") == simulated.HOSTILE
    assert page.eval_on_selector("#item img", "i => i.decode().then(() => i.naturalWidth)") == 3
    answer(page, "s")
    answer(page, "u")
    assert shown(page) == first
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    confirm_and_report(page, selection, keys_for)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    assert not page.locator("#review").count()  # nobody else could answer
    page.press("#measure", "Enter")
    page.wait_for_selector("#outcome:has-text('for the labellers')")
    page.keyboard.press("l")
    page.wait_for_selector("#enough", state="hidden")
    label_until_told_to_stop(page, keys_for)
    page.keyboard.press("o")
    page.wait_for_selector("#verdict:has-text('The accuracy of'):has-text('exact')")
    exported = rows(download(page, "labels.csv", tmp_path))
    assert {row["item_id"]: row["label"] for row in exported} == truth


def test_numbers_to_a_confirmed_model(tmp_path, serve, visit):
    selection, truth = simulated.numbers(tmp_path, tolerance=20)
    server = serve(selection.path)
    page = visit(server.url, "Ann")
    first = shown(page)
    page.keyboard.type("1x\n")
    page.wait_for_selector("#refusal:has-text('1x')")
    page.fill("#answers input", "70000")
    page.keyboard.press("Enter")
    page.wait_for_selector("#query:has-text('70000')")
    assert selection.labels() == {}
    answer(page, "Alt+k")
    assert selection.labels() == {first: "70000"}
    shown(page)
    answer(page, "Alt+u")
    assert confirm_and_report(page, selection, lambda p: f"{truth[shown(p)]}\n") == "close"
    assert selection.labels().items() <= truth.items()


def test_grades_to_a_confirmed_model(tmp_path, serve, visit):
    selection = simulated.grades(tmp_path, tolerance=10)

    def keys_for(page):
        assert not re.search("strong|weak|poor", page.inner_text("#label") + shown(page))
        return page.inner_text("#item .output p")[-1]

    server = serve(selection.path)
    page = visit(server.url, "Ann")
    assert confirm_and_report(page, selection, keys_for) == "strong"
    assert not page.locator("#measure").count()


def test_a_search_a_lost_server_and_a_dispute(tmp_path, serve, visit, errors):
    names = [f"{size} {word}" for size in "abcdef" for word in WORDS]
    selection, _ = simulated.classes(tmp_path, names=names)
    server = serve(selection.path)
    page, url = visit(server.url, "Ann"), server.url
    first = shown(page)
    server.kill()
    page.keyboard.type("fox")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_selector("#connection:has-text('kept in this browser')")
    page.close()
    assert all("ERR_CONNECTION" in error for error in errors)
    errors.clear()

    server.start()
    page = visit(url)
    assert shown(page) != first
    assert selection.labels() == {first: "b fox"}
    second = shown(page)
    page.reload()
    assert shown(page) == second

    selection.tell({first: "a cat"}, by="Bo")
    page.keyboard.press("Alt+o")
    page.press("#disputes button:has-text('a catBo')", "Enter")
    page.wait_for_selector("#disputes", state="hidden")
    assert selection.labels() == {first: "a cat"}


def test_a_released_selection_opens(tmp_path, serve, visit):
    path = Path(
        shutil.copy(Path(__file__).parents[1] / "released/files/selection.jaxsel", tmp_path)
    )
    before = jaxsel.Selection(path).labels()
    server = serve(path)
    page = visit(server.url, "Ann")
    item = shown(page)
    answer(page, "1")
    page.keyboard.press("o")
    page.wait_for_selector(f"#spending:has-text('{len(before) + 1} labels')")
    assert jaxsel.Selection(path).labels() == before | {item: "cat"}


@pytest.mark.usefixtures("serve")  # for its quick compilation
def test_kills_lose_no_answer_of_a_crowd(tmp_path):
    selection, truth = simulated.classes(tmp_path, items=600)
    audit = crowd(selection.path, truth, people=10, each=5, kills=2)
    assert audit.told and audit._replace(told=0) == (50, 0, 2, 0, 0, 0)
