"""Overlap, error rates, and taking work back. All labellers are simulated."""

import dataclasses
import itertools

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import jaxsel
from jaxsel.core.answer import Answer
from jaxsel.kinds.numbers.outliers import Outliers
from jaxsel.live.answers import backlog
from jaxsel.live.answers.queue import WorkQueue
from jaxsel.live.history.people import people
from jaxsel.live.history.votes import Case
from tests.helpers import WORDS, command, rows
from tests.web import simulated


def shift(selection, truth, team, rounds, careless=(), **options):
    queue, rng = WorkQueue(selection, **options), np.random.default_rng(0)
    for _, by in itertools.product(range(rounds), team):
        while not (question := queue.take(by)):
            assert queue.restock(30)
        label = rng.choice(WORDS) if by in careless else truth[question.item_id]
        queue.answer(question.ticket, by, label)
        queue.bring_up_disputes()
    return selection.status(overturn=False)


def test_a_tenth_goes_to_a_second_person_and_nobody_waits_for_it(tmp_path):
    selection, truth = simulated.classes(tmp_path, items=400)
    assert shift(selection, truth, ["Ann"], 10).labels == 10
    status = shift(selection, truth, ["Ann", "Bo"], 50)
    assert 99 <= status.labels <= 102 and not status.awaited
    assert [(each.error_low, each.flagged) for each in status.people] == [(0, False)] * 2
    assert shift(selection, truth, ["Ann", "Bo"], 10, overlap_share=0).labels >= status.labels + 19


def test_a_random_labeller_is_named_and_their_work_can_be_taken_back(tmp_path):
    selection, truth = simulated.classes(tmp_path, items=400)
    status = shift(selection, truth, ["Ann", "Bo", "Cy", "Dee"], 45, careless=["Dee"])
    assert [each.name for each in status.people if each.flagged] == ["Dee"]
    assert "--person Dee" in command("status", selection.path)
    selection.confirm()
    before = selection.status()
    assert "is withdrawn" in command("drop", selection.path, "--person", "dee")

    command("export", selection.path, "--answers", "--out", tmp_path / "answers.csv")
    said = rows(tmp_path / "answers.csv")
    assert list(said[0])[:4] == ["item_id", "label", "by", "time"] and len(said) == 180
    (tmp_path / "fresh").mkdir()
    fresh, _ = simulated.classes(tmp_path / "fresh", items=400)
    fresh.tell(tmp_path / "answers.csv")
    assert selection.labels() == fresh.labels()
    assert selection.status().models == fresh.status().models

    lost = {row["item_id"] for row in said} - selection.labels().keys()
    assert {question.item_id for question in selection.ask(3)} <= lost
    assert "counts again" in command("add", selection.path, "--person", "Dee")
    assert dataclasses.replace(selection.status(), pending=0, awaited=0, labels_remaining=0) == (
        dataclasses.replace(before, pending=0, awaited=0, labels_remaining=0)
    )


def test_hard_items_accuse_nobody_and_the_interval_is_wilsons(tmp_path):
    settings, rng = simulated.classes(tmp_path)[0].settings, np.random.default_rng(0)

    def cases(team, error, count):
        for _ in range(count):
            said = {name: "dog" if rng.random() < error else "cat" for name in team}
            yield Case(votes={name: Answer((label,)) for name, label in said.items()})

    every = [*cases("abc", 0.01, 300), *cases("def", 0.35, 300)]
    found = {person.name: person for person in people(every, settings)}
    assert not any(person.flagged for person in found.values())
    wrong = sum(case.said.count(case.votes["d"].label) == 1 for case in every[300:])
    expected = proportion_confint(wrong, 300, method="wilson")
    assert (found["d"].error_low, found["d"].error_high) == pytest.approx(expected, abs=1e-4)


def test_the_undo_command(tmp_path):
    selection, _ = simulated.classes(tmp_path)
    selection.tell({"1": "cat", "2": "cat"}, by="Ann")
    selection.tell({"1": "dog"}, by="Bo")
    command("undo", selection.path, "1", "--by", "ann")
    command("undo", selection.path, "2")
    assert selection.labels() == {"1": "dog"}
    assert "no answer to undo" in command("undo", selection.path, "2", status=2)
    assert "is not one of Ann, Bo" in command("drop", selection.path, "--person", "Al", status=2)


def test_a_cancelled_sample_is_one_that_was_asked_smaller(tmp_path):
    values = []
    for asked in (40, 100):
        (tmp_path / str(asked)).mkdir()
        selection, truth = simulated.classes(tmp_path / str(asked), items=400)
        backlog.queue(selection, "measure", asked)
        with pytest.raises(jaxsel.InputError, match="queued already"):
            backlog.queue(selection, "measure", asked)
        shift(selection, truth, ["Ann"], 40)
        backlog.cancel(selection, "measure")
        values.append(selection.status().value)
    assert values[0] == values[1] and values[0].labels == 40


@pytest.mark.parametrize(
    ("predicted", "label", "is_odd"),
    [(0, 5000, True), (-70, -0.07, True), (-70, 70, True), (-70, -73, False), (70, 0, False)],
)
def test_a_wrong_unit_shows_around_zero_and_below(predicted, label, is_odd):
    predictions = predicted + np.tile([0, 0.5, 1.0], (20, 1)) * np.sign(predicted or -1)
    assert bool(Outliers(predictions)(0, "x", str(label))) == is_odd
