"""A gate, a stop and a race keep to what the user asked for."""

import numpy as np
import pytest

import jaxsel
from jaxsel.report.selection import wording
from jaxsel.report.selection.page import render
from tests.helpers import command

pytestmark = pytest.mark.slow


def test_a_gate_is_about_its_candidate_until_another_is_named(start):
    def models(**errors):
        predictions = np.column_stack([np.arange(60) < count for count in errors.values()])
        return {"predictions": predictions, "model_names": list(errors), "class_names": ["x", "y"]}

    selection = start(models(production=0, new=30), labels=dict.fromkeys(range(60), "x"))
    selection.confirm("new")
    assert "confirm --model new again" in " ".join(selection.add(models(other=20)))
    said = command("status", selection.path, "--check", status=3)
    assert "The test of new was withdrawn" in said
    selection.drop(models=["new"])
    assert "new, was dropped" in command("status", selection.path, "--check", status=4)
    selection.add(models(new=0))
    command("status", selection.path, "--check", status=0)
    selection.confirm("other")
    command("status", selection.path, "--check", status=3)


def test_a_passed_test_does_not_end_the_search_for_a_cheaper_model(start):
    """The dear model is always right, and the cheap one is 10 points behind."""
    arrays = {"predictions": np.arange(400)[:, None] < [0, 40], "model_names": ["dear", "cheap"]}
    selection = start(arrays, prices={"dear": 12, "cheap": 1}, tolerance=9.75)
    selection.confirm("dear")
    selection.tell({question.item_id: 0 for question in selection.ask(1)})
    status = selection.status()
    assert (status.gate, status.best, status.cheaper) == ("passed", "dear", ["cheap"])
    assert not status.can_stop and status.labels_remaining

    selection.tell({question.item_id: 1 for question in selection.ask(5)})
    status = selection.status()
    assert (status.gate, status.best, status.level, status.can_stop) == (
        "passed",
        "cheap",
        "certain",
        True,
    )
    assert "dear passed the test, but costs more" in wording.thrift(status)


def test_a_sample_that_is_still_out_is_no_reason_to_stop(start):
    """Both models are wrong on a tenth of the items, which are labelled first."""
    predictions = np.arange(1000)[:, None] < [100, 110]
    selection = start(predictions, labels=dict.fromkeys(range(110), 0))
    asked = selection.ask(100, uniform=True)
    selection.tell({question.item_id: 0 for question in asked[:4]})
    status = selection.status()
    assert (status.can_stop, status.awaited) == (True, 96)
    for said in (command("status", selection.path), render(selection.path)):
        assert "You can stop" not in said and "is about" not in said.replace("verdict is about", "")
        assert "96 items are still out" in said

    selection.tell({question.item_id: 0 for question in asked[:50]})
    half = selection.status().accuracy.estimate
    selection.tell({question.item_id: 0 for question in asked})
    assert half == pytest.approx(selection.status().accuracy.estimate, abs=0.02)
    assert "You can stop" in command("status", selection.path)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_race_goes_on_after_a_drop_and_stops_at_an_addition(tmp_path, workers):
    path, skills, calls = (
        tmp_path / "race",
        {"a": 0.1, "b": 0.5, "c": 0.52, "d": 0.9},
        iter(range(999)),
    )

    def evaluate(model, item):
        if (turn := next(calls)) == 5:
            jaxsel.Selection(path).drop(models=["a"], items=[0])
        elif turn == 12:
            arrays = {"scores": np.full((29, 1), np.nan), "item_ids": range(1, 30), "scale": (0, 1)}
            jaxsel.Selection(path).add(arrays)
        return skills[model] + item / 1000

    with pytest.raises(jaxsel.InputError, match="cannot evaluate 'model_0'"):
        jaxsel.race(evaluate, list(skills), range(30), path, workers=workers, progress=False)
    grades = jaxsel.Selection(path).grades()
    assert len(grades) > 6
    assert all(grade == skills[model] + int(item) / 1000 for item, model, grade, _ in grades)
