"""Whatever a selection calls certain, tied or refuted agrees with counting done by brute force."""

import shutil

import numpy as np
import pytest

import jaxsel
from jaxsel.report.selection import wording
from jaxsel.report.selection.next_steps import next_steps
from tests.helpers import WORDS, command

CLASSES = np.array([*WORDS, "gnu"])  # no model predicts the last


def random_predictions(rng, items, models):
    """Simulated models that include copies, near copies, abstainers and hopeless ones."""
    truth = rng.integers(5, size=items)
    is_right = rng.random((items, models)) < rng.uniform(0.1, 0.95, models)
    predictions = np.where(
        is_right & (truth < 4)[:, None], truth[:, None], rng.integers(4, size=(items, models))
    )
    for model in range(1, models, 3):
        is_copied = rng.random(items) < rng.choice([0.9, 1])
        predictions[is_copied, model] = predictions[is_copied, rng.integers(model)]
    predictions[:, 2::7] = np.where(rng.random((items, 1)) < 0.2, -1, predictions[:, 2::7])
    return predictions, truth


def lead_ranges(predictions, labels):
    """[K, K] The least and the most by which one model can end ahead of another.

    Every class is tried on every item without a label.
    """
    least = most = 0
    for item, row in enumerate(predictions):
        tried = [list(CLASSES).index(labels[str(item)])] if str(item) in labels else range(5)
        hits = np.array([row == label for label in tried], int)
        leads = hits[:, :, None] - hits[:, None, :]
        least, most = least + leads.min(axis=0), most + leads.max(axis=0)
    return least, most


def check(selection, predictions):
    status, labels = selection.status(), selection.labels()
    least, most = lead_ranges(predictions, labels)
    number = {f"model_{model}": model for model in range(len(least))}
    tolerance, best = status.tolerance_items, number[status.best]

    assert (status.level == "certain") == (least[best] >= -tolerance).all()
    level_with_it = np.flatnonzero((least[best] == 0) & (most[best] == 0))
    assert sorted(number[name] for name in [status.best, *status.tied]) == level_with_it.tolist()
    assert (most[best] >= -tolerance).all()
    if test := status.confirmation:
        assert (test.state == "refuted") >= test.is_counted_out
        assert (test.state == "refuted") <= (least[number[test.candidate]] < -tolerance).any()
        assert test.is_counted_out == (most[number[test.candidate]] < -tolerance).any()
    assert (status.level == "confirmed") <= (test is not None and test.state == "confirmed")

    for model in status.models:
        own = number[model.name]
        for chance, slack in [(model.probability_within, tolerance), (model.probability_best, 0)]:
            assert (chance == 1) == (least[own] >= -slack).all()
            assert 0 < chance <= 1 or (chance == 0 and (most[own] < -slack).any())
        if len(labels) == status.items:
            gap = -least[own].min()
            assert (model.probability_best, model.probability_within) == (
                gap == 0,
                gap <= tolerance,
            )
            assert model.expected_gap == pytest.approx(100 * gap / status.items, abs=1e-4)
    assert " ".join([wording.headline(status), wording.certainty(status), wording.advice(status)])
    return status


def act(selection, rng, truth, models):
    """One thing that a user may do."""
    labelled, anything = list(selection.labels()), rng.choice(len(truth), 8).astype(str)
    match rng.choice(["ask", "ask", "sample", "tell", "skip", "undo", "replace", "confirm"]):
        case "ask" | "sample" as kind:
            selection.ask(int(rng.integers(1, 15)), uniform=kind == "sample")
            back = [q.item_id for q in selection.pending() if rng.random() < 0.8]
            selection.tell({item: truth[int(item)] for item in back})
        case "tell":
            selection.tell({item: truth[int(item)] for item in anything})
        case "skip":
            selection.tell({question.item_id: None for question in selection.ask(2)})
        case "undo" if labelled:
            selection.undo(rng.choice(labelled))
        case "replace":
            selection.tell({anything[0]: rng.choice(CLASSES)}, replace=True)
        case "confirm":
            selection.confirm(rng.choice([None, f"model_{rng.integers(models)}"]))


@pytest.mark.parametrize(
    ("models", "items", "selections"),
    [
        (1, 10, 2),
        (9, 60, 2),
        *(pytest.param(*sizes, 4, marks=pytest.mark.slow) for sizes in [(2, 30), (3, 1), (60, 40)]),
        *(
            pytest.param(*sizes, 12, marks=pytest.mark.thorough)
            for sizes in [(9, 60), (17, 50), (49, 25), (200, 70)]
        ),
    ],
)
def test_random_selections_agree_with_brute_force(start, models, items, selections):
    rng = np.random.default_rng(models)
    predictions, truth = random_predictions(rng, items, models)
    for seed in range(selections):
        labels = CLASSES[truth if seed % 2 else rng.integers(5, size=items)]
        selection = start(
            {"predictions": predictions, "class_names": CLASSES},
            tolerance=rng.choice([0, 0, 2, 8, 30, 99]),
            confidence=rng.choice([0.5, 0.95]),
            seed=seed,
        )
        for _ in range(20):
            check(selection, predictions)
            act(selection, rng, labels, models)
        selection.tell(dict(enumerate(labels)), replace=True)
        assert check(selection, predictions).level == "certain"


@pytest.fixture
def duel():
    """Two models that are right on 49 and on 51 of 100 items, whose labels are all 0."""
    return np.repeat([[0, 1], [1, 0]], [49, 51], axis=0)


def test_a_confirmation_that_the_labels_disprove_is_withdrawn(start, duel):
    for seed in range(30):  # at this confidence, about every fourth passes the wrong model
        selection = start(duel, tolerance=0, confidence=0.5, seed=seed)
        selection.confirm("model_0")
        while selection.status().confirmation.state not in ("confirmed", "refuted"):
            selection.tell({question.item_id: 0 for question in selection.ask(10)})
        if selection.status().level == "confirmed":
            break
    assert (selection.status().best, selection.status().level) == ("model_0", "confirmed")
    selection.tell(dict.fromkeys(range(100), 0))
    status = selection.status()
    assert (status.best, status.level, status.confirmation.state) == (
        "model_1",
        "certain",
        "refuted",
    )
    assert "model_0 is refuted" in " ".join(command("status", selection.path).split())


def test_an_overtaken_candidate_gives_way_to_a_second_attempt(selection, truth):
    worst = selection.status().models[-1].name
    selection.confirm(worst)
    selection.tell(dict(list(truth.items())[-90:]))  # labels from elsewhere cannot be bet on
    status = selection.status()
    assert (status.confirmation.state, status.can_stop) == ("overtaken", False)
    assert wording.headline(status) == f"Confirming {worst}: not decided yet"
    assert f"The best so far is {status.best}" in wording.certainty(status)
    assert "jaxsel confirm" in next(next_steps(status, selection.path))

    selection.confirm()
    test = selection.status().confirmation
    assert (test.candidate, test.attempt, test.state) == (status.best, 2, "open")
    while not selection.status().can_stop:
        selection.tell({q.item_id: truth[q.item_id] for q in selection.ask(20)})
    assert selection.status().confirmation.state == "confirmed"


def test_skips_put_a_confirmation_out_of_reach_and_late_answers_do_not(start, duel, tmp_path):
    selection = start(duel, tolerance=4)
    selection.confirm("model_1")
    batch = [question.item_id for question in selection.ask(80)]
    selection.tell(dict.fromkeys(batch[40:], 0))
    assert selection.status().confirmation.state == "open"

    skipping = jaxsel.Selection(shutil.copy(selection.path, tmp_path / "copy"))
    skipping.tell(dict.fromkeys(batch[:40]))
    status = skipping.status()
    assert (status.confirmation.state, status.labels_remaining) == ("out_of_reach", None)
    assert "every skipped or disputed item counts against it" in wording.advice(status)
    skipping.tell(dict.fromkeys(batch[:40], 0))
    assert skipping.status().confirmation.state != "out_of_reach"


def test_the_words_of_a_verdict(start, job):
    selection = start(job[0], tolerance=1)
    first = " ".join(command("status", selection.path).split())
    assert first.startswith("No labels yet")
    assert "-n 10 " in first
    selection.tell(job[1])
    last = " ".join(command("status", selection.path).split())
    assert "Certain:" in last and "1 accuracy point (3 items)" in last
    assert f"{selection.status().best} certain certain 0.00" in last
    assert "99%" not in last
