import json

import pytest

import jaxsel
from experiments.walkthrough import play
from tests.helpers import command, python, rows


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("data", "example", ".")
    command("start", "predictions.csv", "--items", "texts.csv", "--into", "pick.jaxsel")
    return jaxsel.Selection("pick.jaxsel")


@pytest.mark.thorough
def test_all_of_pacs_is_confirmed_through_the_commands(real, tmp_path):
    played = play(real("pacs"), seed=0, folder=tmp_path)
    assert played.level == "confirmed"
    assert played.gap <= 0.5
    assert played.labels <= 1000


def test_inspect_and_status_speak_json(example):
    found = json.loads(command("inspect", "predictions.csv", "--json"))
    table = rows(example.path.with_name("predictions.csv"))
    assert (found["items"], found["models"]) == (len(table), list(table[0])[1:])
    assert found["disagreeing_items"] == sum(len(set(row.values())) > 2 for row in table)
    assert found["source"] == "simulated"

    done = python("-m", "jaxsel", "status", example.path, "--json")
    status = json.loads(done.stdout)
    assert (status["labels"], status["level"], status["can_stop"]) == (0, "estimate", False)
    assert status["best"] in found["models"]


def test_no_file_is_overwritten_unasked(example):
    before = {file: file.read_bytes() for file in example.path.parent.glob("*.*")}
    command("start", "predictions.csv", "--into", "pick.jaxsel", status=2)
    command("ask", "pick.jaxsel", "--out", "truth.csv", status=2)
    command("export", "pick.jaxsel", "--out", "truth.csv", status=2)
    command("report", "pick.jaxsel", "--out", "pick.jaxsel", "--force", status=2)
    assert {file: file.read_bytes() for file in example.path.parent.glob("*.*")} == before


def test_labelling_in_the_terminal_with_undo_and_skip(example):
    said = command("label", "pick.jaxsel", typed="bill\nnonsense\nret\n/u\nDelivery\n/s\n/q\n")
    assert "text: " in said
    assert "no model predicts 'nonsense'" in said
    assert sorted(example.labels().values()) == ["billing", "delivery"]
    assert example.status().skipped == 1
