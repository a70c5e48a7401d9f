"""Reading long outputs, a team with a careless member, and the owner's controls, at two widths."""

import re
import resource
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import jaxsel
from experiments.served import crowd
from tests.helpers import WORDS, command, rows, write_rows
from tests.kinds.test_preferences import outputs as to_vote_on
from tests.kinds.test_references import simulated as transcripts
from tests.web import simulated
from tests.web.test_browser import ITEM, answer, download, shown

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
HOSTILE = (
    "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">\n\n"
    "![photo](http://other.test/a.png) [one](javascript:alert(1)) [two](data:text/html,x) "
    "<JavaScript:alert(1)> [three](../labels.csv)\n\n[hidden]: http://other.test/secret\n\n"
    '```" onmouseover="x\n</code></pre><b id=out>\n```'
)
TABLE = "| " + "a long heading | " * 12 + "\n|" + "--:|" * 12 + "\n|" + "1 |" * 12


@pytest.fixture(params=["desktop", "phone"])
def screen(request):
    return PHONE if request.param == "phone" else {"viewport": {"width": 1280, "height": 800}}


def check_layout(page, *in_view):
    """Nothing is cut off, these are in view and large enough to tap, and axe finds nothing."""
    width, height = page.viewport_size.values()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for selector in in_view:
        box = page.locator(selector).first.bounding_box()
        assert box["y"] >= 0 and box["y"] + box["height"] <= height, selector
        assert box["height"] >= 44 or selector == "#last", selector
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def tap(page, selector):
    ticket = page.get_attribute(ITEM, "data-ticket")
    page.click(selector)
    page.wait_for_selector(f"#label[aria-busy=false] #item:not([data-ticket='{ticket}'])")


def long_outputs(folder):
    text = f"# Plan\n\n{TABLE}\n\n{HOSTILE}\n\n" + "A paragraph of the answer.\n\n" * 60
    records = [
        {"item_id": item, "model": model, "output": f"{text}By {number}."}
        for item in "xyz"
        for number, model in enumerate(["strong", "weak"])
    ]
    prompts = write_rows(folder / "p.csv", [{"item_id": i, "prompt": "Why? " * 80} for i in "xyz"])
    table = write_rows(folder / "outputs.csv", records)
    return jaxsel.Selection.start(table, folder / "pick.jaxsel", grade=(1, 5), items=prompts)


def test_long_markdown_is_readable_and_harmless(tmp_path, serve, visit):
    selection = long_outputs(tmp_path)
    page, fetched = visit(serve(selection.path).url, "Ann"), []
    page.on("request", lambda request: fetched.append(request.url))
    shown(page)
    expect(page.locator("#to-label")).to_contain_text("Grade")
    assert page.locator("#item .markdown table th").count() == 12
    font = page.eval_on_selector("#item pre code", "code => getComputedStyle(code).fontFamily")
    assert "monospace" in font and not page.locator("#item :is(img, script, #out, details)").count()
    links = page.eval_on_selector_all("#item a", "links => links.map((link) => link.href)")
    assert links == ["http://other.test/a.png"] and "[hidden]" in page.inner_text("#item .output")
    page.click("#source")
    expect(page.locator("#item .output .source")).to_contain_text("# Plan", use_inner_text=True)
    expect(page.locator("#item .output .markdown")).to_be_hidden()
    page.click("#source")

    page.eval_on_selector("#reading", "reading => reading.scrollTo(0, 9999)")
    for grade in "51515":
        tap(page, f"#answers button:text-is('{grade}'), #answers button:has-text('{grade}')")
    assert page.eval_on_selector("#reading", "reading => reading.scrollTop") == 0
    expect(page.locator("#item mark")).to_have_text("New, no. 6")
    expect(page.locator("#item details:not([open])")).to_contain_text("prompt: Why?")
    expect(page.locator("#last")).to_have_text("Saved: 5")
    check_layout(page, "#answers button", "#skip", "#undo", "#last")

    page.click("#to-overview")
    page.click("#examples > summary")
    expect(page.locator("#examples .card").first).to_contain_text("does better on")
    page.goto(download(page, "report.html", tmp_path).as_uri())
    page.click("details.output:not([open]) summary")
    expect(page.locator("details.output[open] table")).to_be_visible()
    assert page.title() != "run" and not page.locator("img, #out").count()
    assert not [url for url in fetched if "other.test" in url]
    check_layout(page)


def test_a_careless_person_is_named_set_aside_and_brought_back(tmp_path, serve, visit):
    selection, truth = simulated.classes(tmp_path, items=200)
    first = dict(list(truth.items())[:32])
    wrong = {item: WORDS[WORDS.index(label) - 1] for item, label in first.items()}
    selection.tell(wrong, by="Dee")
    selection.tell(dict(list(first.items())[:30]), by="Ann")
    selection.tell(dict(list(first.items())[:10]), by="Bo")
    page = visit(serve(selection.path).url + "#overview")
    expect(page.locator("#verdict")).to_contain_text("Dee errs clearly more often")
    expect(page.locator("#disputes h2")).to_have_text(
        "20 disputes to settle, of which 10 are shown"
    )
    page.click("#more-disputes")
    expect(page.locator("#disputes .card")).to_have_count(20)
    page.click("#settled > summary")
    page.click("#settled .card:has-text('by the majority') button")
    expect(page.locator("#disputes h2")).to_contain_text("21 disputes")
    check_layout(page)

    before = selection.labels()
    page.click("#people tr:has-text('Dee') button:has-text('Set aside')")
    expect(page.locator("#people tr:has-text('Dee')")).to_contain_text("32 set aside")
    assert selection.labels() == dict(list(first.items())[:30])
    dees, anns = (visit(page.url.partition("#")[0]) for _ in range(2))
    for tab, name in ((dees, "dee"), (anns, "ANN")):
        tab.fill("#name", name)
        tab.keyboard.press("Enter")
    expect(dees.locator("#item")).to_contain_text("has set your answers aside")
    assert shown(anns) in ("30", "31")
    expect(anns.locator("#tally")).to_contain_text("30 by you")
    said = rows(download(page, "answers.csv", tmp_path))
    assert {row["item_id"]: row["label"] for row in said if row["set_aside"]} == wrong
    page.click("#people button:has-text('Bring back')")
    expect(page.locator("#outcome")).to_contain_text("Brought back 32 answers of Dee")
    assert selection.labels() == before


def test_skips_corrections_and_undo_say_what_happened(tmp_path, serve, visit, errors):
    names = ["café", *(f"{size} {word}" for size in "abcdef" for word in WORDS)]
    selection, _ = simulated.classes(tmp_path, names=names)
    page = visit(serve(selection.path).url, "Ann")
    first = shown(page)
    check_layout(page, "[role=option]", "#skip", "#undo")
    tap(page, f"[role=option]:text-is('{selection.classes[-1]}')")
    page.fill("#answers input", "CAFE")
    tap(page, "[role=option]:text-is('café')")
    tap(page, "#skip")
    expect(page.locator("#status-line")).to_have_text(re.compile(r"Skipped\s+2 and 1 skip by you"))

    page.click("#to-history")
    expect(page.locator("#given b")).to_have_text(["Skipped", "You said café", re.compile("said")])
    check_layout(page)
    page.click("#given .card:nth-child(3) button")
    expect(page.locator("#item")).to_have_attribute("data-id", first)
    page.click("[role=option]:text-is('a cat')")
    expect(page.locator("#last")).to_have_text("Corrected: a cat")
    assert selection.labels()[first] == "a cat"

    shown(page)
    page.context.set_offline(True)
    page.click("#undo")
    expect(page.locator("#last")).to_have_text("Waiting for the server…")
    page.context.set_offline(False)
    expect(page.locator("#last")).to_contain_text("Not undone")
    errors[:] = [error for error in errors if "ERR_INTERNET_DISCONNECTED" not in error]
    selection.tell({first: "b cat"}, replace=True)
    shown(page)
    page.click("#undo")
    expect(page.locator("#refusal")).to_contain_text("The owner has settled")
    assert selection.labels()[first] == "b cat"


def test_the_overview_with_prices_queued_work_and_a_new_model(tmp_path, serve, visit):
    rng, winner = np.random.default_rng(0), "a_very_long_name_" * 6
    truth = rng.uniform(50, 90, 400).round(1)
    noise = {winner: 1, "twin": 1} | {f"m{n}": 3 + n for n in range(10)} | {"late": 30}
    columns = {name: truth + spread * rng.normal(size=400) for name, spread in noise.items()}
    columns["twin"], late = columns[winner], {"late": columns.pop("late")}
    prices = {name: 2.5e-6 * (12 - n) for n, name in enumerate(columns)} | {"twin": 1}

    def arrays(some):
        table = {"predictions": np.transpose(list(some.values())), "model_names": list(some)}
        return table | {"source": "simulated"}

    known, path = dict(enumerate(truth[:60])), tmp_path / "pick.jaxsel"
    options = {"metric": "mae", "prices": prices, "tolerance": 5}
    selection = jaxsel.Selection.start(arrays(columns), path, **options)
    selection.tell(known, by="Bo")
    page = visit(serve(path).url, "Ann")
    shown(page)
    assert page.get_attribute("#answers input", "inputmode") == "decimal"
    page.click("#enough a")
    expect(page.locator("#verdict")).to_contain_text("the cheapest model that is good enough")
    expect(page.locator("#cheaper tr:has-text('It trails')")).to_have_count(10)
    expect(page.locator("#cheaper")).to_contain_text("0.0000025")
    expect(page.locator("#ties")).to_contain_text("finish level")
    expect(page.locator("#freshness")).to_contain_text("Up to date")
    expect(page.locator("#spending")).not_to_contain_text("pending")
    assert (
        "Measure the winner” on the overview" in download(page, "report.html", tmp_path).read_text()
    )
    check_layout(page)
    cell = page.locator("#models td").last.bounding_box()
    assert cell["x"] + cell["width"] <= page.viewport_size["width"]

    for work, text in {
        "measure": "100 items queued to measure",
        "review": "another person",
    }.items():
        page.click(f"#{work}")
        expect(page.locator("#queued")).to_contain_text(text)
        assert selection.status().awaited and not page.locator(f"#{work}").count()
        page.click(f"#cancel-{work}")
        expect(page.locator("#queued")).to_be_empty()
        assert not selection.status().awaited
    page.select_option("#tested", "m9")
    page.click("#any-model button")
    expect(page.locator("#queued")).to_contain_text("The next items test m9")
    expect(page.locator("#verdict")).to_contain_text("Confirming m9")
    selection.add(arrays(late), prices={"late": 2})
    expect(page.locator("#models")).to_contain_text("late")
    expect(page.locator("#queued")).to_be_empty()
    expect(page.locator("#outcome")).to_be_hidden()


def test_a_failed_image_comes_by_itself(tmp_path, serve, visit):
    simulated.write_png(tmp_path / "cat.png")
    selection, _ = simulated.classes(tmp_path, details={"photo": "cat.png"})
    (tmp_path / "cat.png").unlink()
    page = visit(serve(selection.path).url, "Ann")
    expect(page.locator("#lacking")).to_be_visible()
    (tmp_path / "cat.png").write_bytes(b"\x89PNG\r\n\x1a\n    ")
    expect(page.locator("#item img[data-failed]")).to_be_attached()
    simulated.write_png(tmp_path / "cat.png")
    expect(page.locator("#lacking")).to_be_hidden()


NGINX = """daemon off; pid nginx.pid; events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{own};
  location /stripped/ {{ proxy_pass http://127.0.0.1:{port}/; }}
  location /user/ann/ {{ proxy_pass http://127.0.0.1:{port}; proxy_set_header Host $http_host; }}
}} }}"""


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
@pytest.mark.parametrize("screen", [{}])
def test_through_a_proxy(tmp_path, serve, visit, errors, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    selection, _ = simulated.classes(tmp_path)
    url = serve(selection.path, "--allow-host", "https://Hub.test/user/ann").url
    port, secret = re.fullmatch(r"http://127.0.0.1:(\d+)/(.+)/", url).groups()
    with socket.create_server(("127.0.0.1", 0)) as free:
        own = free.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(NGINX.format(own=own, port=port))
    nginx = subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        while not (tmp_path / "nginx.pid").exists():
            assert nginx.poll() is None
            time.sleep(0.01)
        for prefix, name in (("stripped", "Ann"), ("user/ann", None)):
            page = visit(f"http://hub.test:{own}/{prefix}/{secret}", name)
            answer(page, "1")
        assert len(selection.labels()) == 2 and errors == []
        assert page.goto(f"http://hub.test:{own}/user/ann/").status == 403
        assert page.goto(f"http://other.test:{own}/user/ann/{secret}/").status == 403
        errors.clear()
    finally:
        nginx.terminate()
        nginx.wait()


@pytest.mark.usefixtures("serve")  # for its quick compilation
@pytest.mark.parametrize("screen", [{}])
def test_changes_and_a_full_disk_lose_no_answer_of_a_crowd(tmp_path, screen):
    selection, truth = simulated.classes(tmp_path, items=900)
    extra = write_rows(tmp_path / "extra.csv", [{"item_id": i, "0": "cat"} for i in truth])

    def disturb(server):
        command("add", selection.path, extra)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        time.sleep(0.5)  # in which it can write nothing
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        command("drop", selection.path, "--models", "0")

    audit = crowd(selection.path, truth, people=10, each=30, kills=2, disturb=disturb)
    assert audit._replace(told=0) == (300, 0, 2, 0, 0, 0)


def test_votes_are_blind_and_take_one_key(tmp_path, serve, visit):
    table, path = tmp_path / "outputs.csv", tmp_path / "pick.jaxsel"
    to_vote_on(30).to_csv(table, index=False)
    selection = jaxsel.Selection.start(table, path, prefer=True)
    page = visit(serve(path).url, "Ann")
    shown(page)
    expect(page.locator("#item .output")).to_have_count(2)
    assert not re.search("fair|good|poor", page.inner_html("#item"))
    check_layout(page, "#answers button", "#skip", "#undo")
    for key in "132":
        ticket = page.get_attribute(ITEM, "data-ticket")
        page.keyboard.press(key)
        page.wait_for_selector(f"#label[aria-busy=false] #item:not([data-ticket='{ticket}'])")
    assert sorted(selection.labels().values()) == ["left", "right", "tie"]
    page.click("#to-overview")
    expect(page.locator("#overview")).to_contain_text("3 votes")
    check_layout(page)


def test_references_are_typed_or_begun_from_an_output(tmp_path, serve, visit):
    frame = transcripts(20).drop(columns="label")
    selection = jaxsel.Selection.start(frame, tmp_path / "pick.jaxsel", metric="wer")
    page = visit(serve(selection.path).url, "Ann")
    shown(page)
    assert not page.locator("#answers select").count()
    page.fill("#answers textarea", "so the cat sat")
    check_layout(page, "#answers textarea", "#skip")
    tap(page, "#answers button")
    page = visit(serve(selection.path, "--from-outputs", "--port", "0").url, "Bo")
    shown(page)
    (draft,) = page.select_option("#answers select", index=1)
    tap(page, "#answers button")
    assert sorted(selection.labels().values()) == sorted(["so the cat sat", draft])
    assert selection.status().drafted == 1
