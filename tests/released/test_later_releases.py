"""The files, verdicts and names of the releases after the first. The write_ scripts made them."""

import contextlib
import dataclasses
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from hydra.utils import get_object

import jaxsel
from tests.helpers import command, python, rows
from tests.released.surface import surface

HERE = Path(__file__).parent
AS_READ = json.loads((HERE / "ac3a651/as_read.json").read_text())
EARLIER = ["24fa684", "9dd8072", "6b33933", "39f0dab"]
EXACT = ["best", "tied", "labels", "level", "items", "tolerance", "pending", "skipped", "disputed"]
EXACT += ["metric", "outputs", "people", "positives", "accuracy", "can_confirm"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    for folder in ("ac3a651", "earlier"):
        shutil.copytree(HERE / folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def as_json(value):
    return json.loads(json.dumps(value))


def assert_opens_whole(selection, then):
    assert selection.labels() == then["labels"]
    assert as_json(selection.pending()) == then["pending"]


def assert_gives_its_verdict(selection, then):
    """What follows from counting is as it was, and each forecast is near."""
    with contextlib.closing(sqlite3.connect(selection.path)) as connection:
        connection.execute("DROP TABLE IF EXISTS latest")  # so that it is worked out again
    now = dataclasses.asdict(selection.status())
    now["people"] = [  # a later release may say more about each
        {key: person[key] for key in earlier}
        for person, earlier in zip(now["people"], then.get("people", now["people"]), strict=True)
    ]
    assert {key: now[key] for key in EXACT if key in then} == {
        key: then[key] for key in EXACT if key in then
    }
    for key in ("candidate", "attempt", "open_rivals", "state"):
        assert (now["confirmation"] or {}).get(key) == (then["confirmation"] or {}).get(key)
    chances = {model["name"]: model["probability_within"] for model in now["models"]}
    for model in then["models"]:
        chance = model["probability_within"]
        assert chances[model["name"]] == pytest.approx(chance, abs=0.05 * (0 < chance < 1))


@pytest.mark.parametrize("name", AS_READ)
def test_a_selection_opens_whole(files, name):
    selection, then = jaxsel.Selection(f"{name}.jaxsel"), AS_READ[name]
    assert_opens_whole(selection, then)
    assert selection.classes == then["classes"]
    assert (as_json(selection.grades()) if selection.scale else None) == then["grades"]


@pytest.mark.slow
@pytest.mark.parametrize("name", AS_READ)
def test_a_selection_gives_its_verdict_and_goes_on(files, name):
    selection, then = jaxsel.Selection(f"{name}.jaxsel"), AS_READ[name]
    assert_gives_its_verdict(selection, then["status"])
    assert_opens_whole(selection, then)
    command("status", selection.path, "--check", status=then["check"])

    truth = then["truth"]
    if name == "race":
        models = ["good", "fair", "poor"]
        options = {"scale": (1, 5), "retry": True, "confirm": True, "progress": False}
        jaxsel.race(
            lambda model, item: truth[item][model], models, list(truth), "race.jaxsel", **options
        )
    while name != "race" and (questions := selection.pending() or selection.ask(200)):
        answers = {q.item_id: truth[q.details.get("output", q.item_id)] for q in questions}
        selection.tell(answers, replace=True)
    status = selection.status()
    assert status.best == ("fair" if name == "threshold" else "good")
    assert status.level != "estimate"
    command("report", selection.path)
    assert f"Take {status.best}" in (files / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("commit", EARLIER)
def test_the_formats_in_between_open_whole(files, commit):
    then = json.loads((files / f"{commit}.json").read_text())
    selection = jaxsel.Selection(f"{commit}.jaxsel")
    assert_gives_its_verdict(selection, then["status"])
    assert_opens_whole(selection, then)
    for now, row in zip(
        jaxsel.Result.load(f"{commit}.npz").summary(), then["summary"], strict=True
    ):
        kept = {key: row[key] for key in row if not key.endswith("_high")}  # since made wider
        assert {key: now[key] for key in kept} == pytest.approx(kept)


def test_results_give_the_summary_that_was_written_with_them(files):
    result = jaxsel.Result.load("run")
    assert result.sha256 == jaxsel.load("collection.npz").sha256
    for now, then in zip(result.summary(), rows(files / "run/summary.csv"), strict=True):
        for key in ("labels_to_90", "labels_to_stay_90", "regret_100", "confirm_labels"):
            assert now[key] == pytest.approx(float(then[key]), rel=1e-5)


def test_every_name_argument_flag_and_key_is_still_offered():
    offered = set((HERE / "ac3a651/surface.txt").read_text().splitlines())
    targets = {line for line in offered if line.startswith("target ")}
    assert offered - targets - surface() == set()
    assert all(callable(get_object(line.removeprefix("target "))) for line in targets)


@pytest.mark.slow
def test_a_program_runs(tmp_path):
    done = python(HERE / "program_ac3a651.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
