"""The page stores no answer that nobody meant. Each test makes a slip as a person would."""

import pytest

from tests.helpers import WORDS
from tests.web import simulated
from tests.web.test_browser import answer, shown

pytestmark = pytest.mark.slow
WAITS_AS_A_PERSON = True
# It presses as soon as the next item is there, which is the worst that a second press can do.
PRESS_TWICE = """async (how) => {
  const item = document.querySelector("#item"), first = item.dataset.ticket;
  const press = () => how === "tap"
    ? document.querySelector("#answers button").click()
    : document.body.dispatchEvent(new KeyboardEvent("keydown", { key: how, bubbles: true }));
  press();
  while (["", first].includes(item.dataset.ticket)) await new Promise(requestAnimationFrame);
  press();
}"""


def answers_in(selection):
    status = selection.status()
    return selection.labels(), status.skipped


def test_a_second_press_does_not_answer_the_next_item(tmp_path, serve, visit):
    selection, _ = simulated.classes(tmp_path)
    page, meant = visit(serve(selection.path).url, "Ann"), {}
    for how, label in (("tap", "cat"), ("2", "dog"), ("s", None)):
        meant[shown(page)] = label
        page.evaluate(PRESS_TWICE, how)
    assert shown(page) not in meant
    assert answers_in(selection) == ({item: meant[item] for item in meant if meant[item]}, 1)


def test_typing_outside_the_search_box_searches(tmp_path, serve, visit):
    names = [f"{size} {word}" for size in ("sumo", "b", "c", "d", "e", "f") for word in WORDS]
    selection, _ = simulated.classes(tmp_path, names=names)
    page = visit(serve(selection.path).url, "Ann")
    first = shown(page)
    answer(page, "b cat\n")
    second = shown(page)
    page.click("#item")
    page.keyboard.type("sumo fox")
    assert (page.input_value("#answers input"), shown(page)) == ("sumo fox", second)
    answer(page, "\n")
    assert answers_in(selection) == ({first: "b cat", second: "sumo fox"}, 0)


def test_letters_in_the_number_box_are_text(tmp_path, serve, visit):
    selection, _ = simulated.numbers(tmp_path)
    page = visit(serve(selection.path).url, "Ann")
    first = shown(page)
    answer(page, "70\n")
    second = shown(page)
    for typed in ("83.3k", "19.6 ms", "EUR"):
        page.fill("#answers input", "")
        page.keyboard.type(f"{typed}\n")
        page.wait_for_selector(f"#refusal:has-text('{typed}')")
        assert shown(page) == second
    assert answers_in(selection) == ({first: "70"}, 0)


def test_an_image_that_is_not_there_is_not_answered(tmp_path, serve, visit, errors):
    simulated.write_png(tmp_path / "cat.png")
    whole = (tmp_path / "cat.png").read_bytes()
    (tmp_path / "cat.png").write_bytes(whole[:12])
    selection, _ = simulated.classes(tmp_path, details={"photo": "cat.png"})
    page = visit(serve(selection.path).url, "Ann")
    page.wait_for_selector("#lacking")
    first = shown(page)
    page.keyboard.press("2")

    (tmp_path / "cat.png").write_bytes(whole)
    with page.expect_response("**/media/*"):
        page.click("#reload")
    page.eval_on_selector("#item img", "image => image.decode()")
    page.wait_for_timeout(100)  # for its load event
    (tmp_path / "cat.png").unlink()  # so the next item's file is missing altogether
    answer(page, "1")
    second = shown(page)
    page.wait_for_selector("#lacking")
    page.keyboard.press("2")
    page.click("#waive")
    answer(page, "3")
    assert answers_in(selection) == ({first: "cat", second: "eel"}, 0)


@pytest.mark.parametrize("width", [360, 1100])
def test_the_dispute_cards_stay_under_the_pointer(tmp_path, serve, visit, width):
    selection, _ = simulated.classes(tmp_path)
    selection.tell(dict.fromkeys("567", "cat"), by="Ann")
    selection.tell(dict.fromkeys("567", "dog"), by="Bo")
    page = visit(serve(selection.path).url + "#overview")
    page.set_viewport_size({"width": width, "height": 800})
    buttons = page.locator("#disputes .choices button:has-text('cat')")
    buttons.nth(2).wait_for()
    buttons.first.hover()
    places = [button.bounding_box() for button in buttons.all()]
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector("#disputes .outcome:has-text('Settled as cat')")
    page.mouse.down()
    page.mouse.up()
    selection.tell({"1": "cat"}, by="Ann")
    selection.tell({"1": "dog"}, by="Bo")
    buttons.nth(3).wait_for()
    assert [button.bounding_box() for button in buttons.all()][:3] == places
    assert selection.labels() == {"5": "cat"}
    page.mouse.move(1, 1)
    buttons.nth(3).wait_for(state="detached")
