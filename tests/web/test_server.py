"""The server's replies, in this process and without a browser."""

import socket

import openpyxl
import pytest
from starlette.testclient import TestClient

from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.exchange.media import find_media
from jaxsel.live.answers.queue import WorkQueue
from jaxsel.web import address
from jaxsel.web.app import build
from jaxsel.web.items import Items
from jaxsel.web.worker import Worker, stock_for
from tests.helpers import command
from tests.web import simulated

LOCAL = address.Link("127.0.0.1", 8000)


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "cat.svg").write_text(simulated.SVG)
    (folder / "notes.png").write_text("no image")
    details = {"drawing": "cat.svg", "notes": "notes.png", "text": "=1+1"}
    selection, _ = simulated.classes(folder, details=details)
    with Worker(selection, WorkQueue(selection)) as worker:
        yield worker


def client_of(worker, link=LOCAL):
    return TestClient(build(worker, link), base_url=link.url)


def take(client, by):
    for _ in range(60):
        reply = client.post("api/take", json={"by": by, "wait": True}).json()
        if reply["question"]:
            return reply["question"]
    pytest.fail("no item came")


def test_people_get_their_own_items_and_an_answer_counts_once(worker, tmp_path):
    client = client_of(worker)
    questions = [take(client, by) for by in ("Ann", "Bo", "Cy", "Ann")]
    assert len({q["id"] for q in questions}) == 3 and questions[0] == questions[3]
    answer = {"ticket": questions[0]["ticket"], "by": "Ann"}
    assert "'cow'" in client.post("api/answer", json=answer | {"label": "cow"}).json()["refusal"]
    for _ in range(2):
        client.post("api/answer", json=answer | {"label": "cat"}).raise_for_status()
    worker.renew_status()
    assert client.post("api/pulse", json={"by": "Ann"}).json()["tally"].startswith("1 by you")
    command("export", worker.selection.path, "--out", tmp_path / "labels.csv")
    assert client.get("labels.csv").text == (tmp_path / "labels.csv").read_text()
    assert client.get("labels.csv").text == f"item_id,label\n{questions[0]['id']},cat\n"


def test_only_the_items_media_is_served_and_it_cannot_run(worker):
    client = client_of(worker)
    drawing, notes, _ = take(client, "Bo")["parts"]
    assert (drawing["kind"], notes["kind"]) == ("image", "missing")
    served = client.get(drawing["value"])
    assert served.text == simulated.SVG and "sandbox" in served.headers["content-security-policy"]
    assert "cat" not in drawing["value"]
    for path in ("media/cat.svg", "media/notes.png", "pick.jaxsel", "%2e%2e/app.py"):
        assert client.get(path).status_code == 404


def test_a_workbook_links_to_the_items_media_alone(worker, tmp_path):
    command("ask", worker.selection.path, "-n", 1, "--out", tmp_path / "batch.xlsx")
    drawing, notes, text = openpyxl.load_workbook(tmp_path / "batch.xlsx").active["C2:E2"][0]
    assert drawing.hyperlink.target == (worker.selection.path.parent / "cat.svg").as_uri()
    assert (notes.hyperlink, text.hyperlink, text.value, text.data_type) == (
        None,
        None,
        "=1+1",
        "s",
    )


def test_media_is_known_by_its_name_and_its_bytes(tmp_path):
    simulated.write_png(tmp_path / "a.PNG")
    simulated.write_png(tmp_path / "a.key")
    simulated.write_wav(tmp_path / "a.wav")
    (tmp_path / "page.svg").write_text(f"<!-- a -->\n<html>{simulated.SVG}</html>")
    (tmp_path / "link.png").symlink_to(tmp_path / "page.svg")
    (tmp_path / "folder.png").mkdir()
    assert find_media("a.PNG", tmp_path).mime_type == "image/png"
    assert find_media(str(tmp_path / "a.wav"), tmp_path / "elsewhere").kind == "audio"
    others = ["a.key", "page.svg", "link.png", "folder.png", "b.png", "a\0.png", "a" * 999 + ".png"]
    others += [f"/{tmp_path}/a.PNG", (tmp_path / "a.PNG").as_uri()]
    assert [text for text in others if find_media(text, tmp_path)] == []
    sentence = Question("q-1", "1", {"text": "I cannot open a.png"})
    assert Items(tmp_path).shown(sentence)["parts"][0]["kind"] == "text"


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, {"by": "Bo"}, 200),
        ({"host": "other.test:8000"}, {"by": "Bo"}, 403),
        ({"origin": "http://other.test"}, {"by": "Bo"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, {"by": "Bo"}, 403),
        ({"origin": "null"}, {"by": "Bo"}, 403),
        ({"jaxsel-selection": "another"}, {"by": "Bo"}, 409),
        ({}, {"by": 3}, 400),
        ({}, ["Bo"], 400),
    ],
)
def test_foreign_and_malformed_calls_are_refused(worker, headers, body, status):
    reply = client_of(worker).post("api/pulse", json=body, headers=headers)
    assert reply.status_code == status
    assert "default-src 'none'" in reply.headers["content-security-policy"]


def test_beyond_loopback_everything_needs_the_lasting_secret(worker, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path)
    link, again, other = (
        address.link_to(tmp_path / name, "0.0.0.0", "0.0.0.0", 8000) for name in "aab"
    )
    assert link == again != other
    client = client_of(worker, link)
    assert client.get("").status_code == client.post("api/about", json={}).status_code == 200
    assert client.get("", headers={"host": "192.0.2.1:8000"}).status_code == 200
    assert client.get("", headers={"host": "other.test:8000"}).status_code == 403
    for path in ("/", "/labels.csv", f"{other.path}labels.csv"):
        assert client.get(f"http://{link.host}:8000{path}").status_code == 403


def test_a_selection_keeps_its_port_unless_it_is_taken(tmp_path):
    first, link = address.listen(tmp_path, "127.0.0.1", 0)
    second, elsewhere = address.listen(tmp_path, "127.0.0.1", 0)
    first.close()
    third, again = address.listen(tmp_path, "127.0.0.1", 0)
    with second, third:
        assert link == again != elsewhere and not link.secret


def test_a_taken_port_is_a_plain_error(worker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in command("serve", worker.selection.path, "--port", port, status=2)


def test_the_stock_grows_only_when_picking_is_slow():
    assert stock_for([2], round_seconds=0.2) == 1
    assert stock_for([2] * 10, round_seconds=0.2) == 10
    assert stock_for([2], round_seconds=6) == 6
    assert stock_for([0.01], round_seconds=6) == 20
