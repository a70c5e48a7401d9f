"""Nothing that was acknowledged is ever lost, and no file is ever half taken in."""

import contextlib
import multiprocessing
import resource
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.live.history import database, store
from jaxsel.live.verdict.analysis import Analysis
from tests.helpers import command, mostly_thorough, rows, write_rows
from tests.live import bit_flips, teller

# Forking after JAX has started would hang, so the children come from a process without it.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([teller.__name__])


@pytest.fixture
def files(tmp_path, truth):
    """Two sets of answers that differ on every item."""
    labels = {name: [{"item_id": item, "label": name} for item in truth] for name in ("cat", "dog")}
    return {name: write_rows(tmp_path / f"{name}.csv", rows) for name, rows in labels.items()}


def launch(selection, file):
    ours, theirs = processes.Pipe()
    process = processes.Process(target=teller.tell, args=(selection.path, file, theirs))
    process.start()
    theirs.close()
    assert ours.recv() == "ready"
    return process, ours


@pytest.mark.slow
def test_two_hundred_kills_leave_all_of_a_file_or_none(selection, truth, tmp_path):
    selection.tell({"000": "cat"})
    before, rng = selection.path.read_bytes(), np.random.default_rng(0)
    file = write_rows(tmp_path / "a.csv", [{"id": i, "label": truth[i]} for i in list(truth)[1:]])
    delay, outcomes, torn = 0.05, [], 0
    for _ in range(200):
        selection.path.write_bytes(before)
        process, pipe = launch(selection, file)
        time.sleep(delay * rng.uniform(0.7, 1.3))
        process.kill()
        process.join()
        acknowledged = False
        with contextlib.suppress(EOFError):
            acknowledged = pipe.recv() == "stored"
        journal = Path(f"{selection.path}-journal")
        torn += journal.exists()
        labels = selection.labels()
        journal.unlink(missing_ok=True)
        assert labels == truth | {"000": "cat"} or (labels == {"000": "cat"} and not acknowledged)
        outcomes.append(len(labels) > 1)
        delay *= 0.85 if outcomes[-1] else 1.1  # homes in on the commit, on any machine
    assert 0 < sum(outcomes) < 200
    assert torn, "no kill fell inside a transaction"


def test_of_two_tells_at_once_one_stands_whole(selection, files):
    tellers = [launch(selection, file) for file in files.values()]
    for process, pipe in tellers:
        assert pipe.recv() == "stored"
        process.join()
    labels = list(selection.labels().values())
    assert labels in (["cat"] * 300, ["dog"] * 300)


def test_a_full_disk_stores_nothing_and_says_so(selection, files):
    selection.tell({"000": "cat"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (selection.path.stat().st_size, limits[1]))
    try:
        said = command("tell", selection.path, files["cat"], status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "not stored" in said
    assert selection.labels() == {"000": "cat"}
    assert len(selection.tell(files["cat"]).stored) == 299


def test_the_history_is_append_only_and_a_newer_format_is_refused(selection):
    with contextlib.closing(sqlite3.connect(selection.path)) as connection:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"), connection:
            connection.execute("DELETE FROM history")
        connection.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    assert "Upgrade jaxsel" in command("status", selection.path, status=2)


def alter(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {script}")


def test_an_unknown_kind_of_event_is_refused(selection):
    with store.transaction(selection.path, writing=True) as stored:
        stored.append([{"kind": "merge"}])
    before = selection.path.read_bytes()
    assert "of the kind 'merge'" in command("status", selection.path, status=2)
    with pytest.raises(jaxsel.InputError, match="Upgrade jaxsel"):
        selection.tell({"000": "cat"})
    assert selection.path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE history",
        "DELETE FROM setup",
        "DELETE FROM items",
        "DELETE FROM history WHERE number = 1",
        "DELETE FROM history WHERE number = (SELECT max(number) FROM history)",
        "UPDATE history SET data = replace(data, 'cat', 'dog')",
        "UPDATE setup SET settings = '{}'",
        "UPDATE setup SET settings = CAST(x'ff' AS TEXT)",
        "UPDATE predictions SET predictions = substr(predictions, 1, 99)",
        "UPDATE items SET details = '['",
        "UPDATE history SET data = '{'",
        "UPDATE history SET data = '{}'",
    ],
)
def test_damaged_contents_are_reported(selection, tmp_path, damage):
    selection.tell({"000": "cat"})
    alter(selection.path, damage)
    assert "is damaged" in command("ask", selection.path, "--out", tmp_path / "b.csv", status=2)


def test_a_cut_file_or_a_damaged_page_is_reported(selection, truth):
    selection.tell(truth)
    whole, page = selection.path.read_bytes(), 4096
    cut = [whole[:size] for size in (200, page, len(whole) - page, len(whole) - 1)]
    overwritten = [whole[:-page] + b"\xff" * page, whole.replace(b"TABLE items", b"\xffABLE items")]
    for content in cut + overwritten:
        selection.path.write_bytes(content)
        assert "is damaged" in command("status", selection.path, status=2)
        assert selection.path.read_bytes() == content


def test_a_path_whose_uri_names_a_host_opens(selection, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path}")  # as on a share
    monkeypatch.chdir(selection.path.parent)
    moved = jaxsel.Selection(selection.path.rename("file:50% #1?.jaxsel"))
    moved.tell({"000": "cat"})
    assert moved.labels() == {"000": "cat"}


@pytest.mark.parametrize("content", [b"", b"item_id,label\n" * 100])
def test_another_file_is_no_selection(tmp_path, content):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(jaxsel.InputError, match="is not a selection"):
        jaxsel.Selection(tmp_path / "x")
    assert (tmp_path / "x").read_bytes() == content


@pytest.mark.slow
def test_a_verdict_adds_little_to_the_file(start, job):
    arrays, truth = job
    copies = np.tile(arrays["predictions"], 40)
    selection = start(
        {key: arrays[key] for key in ("class_names", "item_ids")} | {"predictions": copies}
    )
    before = selection.path.stat().st_size
    for item in list(truth)[:5]:
        selection.tell({item: truth[item]})
        assert len(selection.status().models) == copies.shape[1] >= 200
    assert selection.path.stat().st_size - before <= 8192  # five whole verdicts are 150 KB


@pytest.mark.parametrize(
    "loss",
    [
        "DROP TABLE latest",
        "UPDATE latest SET verdict = substr(verdict, 1, 50)",
        "UPDATE latest SET method = method - 1",
        "UPDATE latest SET revision = revision - 1",
    ],
)
def test_the_latest_verdict_is_rebuilt_from_the_history(selection, monkeypatch, loss):
    selection.tell({"000": "cat"})
    status, given, judge = selection.status(), [], Analysis.verdict
    monkeypatch.setattr(Analysis, "verdict", lambda *both: given.append(1) or judge(*both))
    assert (jaxsel.Selection(selection.path).status(), given) == (status, [])
    alter(selection.path, loss)
    assert (selection.status(), selection.status(), given) == (status, status, [1])


@pytest.mark.slow
@pytest.mark.parametrize("flips", mostly_thorough([100, 1000], 100))
def test_no_changed_bit_passes_silently(tmp_path, flips):
    for path in bit_flips.selections(tmp_path):
        tally = bit_flips.outcomes(path, flips)
        print(path.stem, dict(tally))
        assert min(tally["harmless"], tally["reported"]) > flips / 10
        assert tally["answers exported"] > 0.75 * tally["answers at stake"]


def test_a_damaged_file_says_which_answers_are_left(selection, tmp_path):
    selection.tell({"000": "cat", "001": "dog", "002": "eel"})
    alter(selection.path, "UPDATE history SET data = replace(data, 'dog', 'fox')")
    out = tmp_path / "left.csv"
    said = command("export", selection.path, "--out", out, status=2)
    assert "--salvage` can write: 2. Of its 4 events, these are lost: 3." in said
    assert "these are lost: 3" in command("export", selection.path, "--out", out, "--salvage")
    assert rows(out) == [
        {"item_id": "000", "label": "cat", "annotator": ""},
        {"item_id": "002", "label": "eel", "annotator": ""},
    ]


@pytest.mark.parametrize(("scale", "said"), [(None, ["a", "b"]), ((1, 5), [1, 5])])
def test_salvaged_answers_can_be_told_to_a_new_selection(tmp_path, monkeypatch, scale, said):
    monkeypatch.setattr(jaxsel.Selection, "status", lambda self, **_: None)
    pool = {"outputs" if scale else "predictions": [["a", "b"]] * 3}
    old, new = (jaxsel.Selection.start(pool, tmp_path / name, grade=scale) for name in "xy")
    with old._file.open() as (stored, _):
        disputed, outvoted, owners = (stored.item(item)[0] for item in range(3))
    old.tell({disputed: said[0], outvoted: said[0]}, by="one")
    old.tell({disputed: said[1], outvoted: said[1]}, by="two")
    old.tell({outvoted: said[1]}, by="three")
    old.tell({owners: said[0]})
    command("export", old.path, "--out", tmp_path / "left.csv", "--salvage")
    assert new.tell(tmp_path / "left.csv").disputed == [disputed]
    assert new.labels() == {outvoted: str(said[1]), owners: str(said[0])}


def test_no_answer_is_salvaged_across_a_lost_change(selection, tmp_path):
    selection.tell({"001": "dog"})
    selection.drop(items=["000"])
    selection.tell({"005": "eel"})
    alter(selection.path, "UPDATE history SET time = 0 WHERE kind = 'change'")
    command("export", selection.path, "--out", tmp_path / "left.csv", "--salvage")
    assert rows(tmp_path / "left.csv") == [{"item_id": "005", "label": "eel", "annotator": ""}]


def test_a_released_file_gets_checksums_with_its_next_answer(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "released/ac3a651/additions.jaxsel", tmp_path)
    selection = jaxsel.Selection(path)
    before, whole = selection.labels(), selection.path.read_bytes()
    with pytest.raises(jaxsel.InputError):
        selection.tell({"nobody": "cat"})
    assert selection.path.read_bytes() == whole
    (question, _) = selection.pending()
    selection.tell({question.item_id: "cat"})
    assert jaxsel.Selection(path).labels() == before | {question.item_id: "cat"}
    alter(path, "UPDATE history SET data = replace(data, 'cat', 'dog')")
    with pytest.raises(jaxsel.InputError, match="is damaged"):
        jaxsel.Selection(path).labels()
