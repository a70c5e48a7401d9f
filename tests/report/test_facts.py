from types import SimpleNamespace

import numpy as np

from jaxsel.core.status import Model, Status
from jaxsel.data.pool import Pool
from jaxsel.kinds.classes.scorecard import ClassScorecard
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.live.history.ledger import Ledger
from jaxsel.report.selection import charts, examples, facts

STORED = SimpleNamespace(row=lambda row: (f"id{row}", []), outputs=lambda row: [])
LEDGER = SimpleNamespace(kind=KINDS["accuracy"])


def scorecard(metric, predictions, labels, sampled=(), classes=()):
    pool = Pool(predictions=np.array(predictions), groups=np.array(predictions), num_classes=0)
    known = np.array(labels), np.array(sampled, int)
    return KINDS[metric].scorecard(METRICS[metric](), pool, *known, 0.95, classes=classes)


def test_each_label_counts_for_what_it_was_asked_for():
    history = [
        {"kind": "ask", "item": 1},
        {"kind": "draw", "item": 1},  # free, as it was asked for before
        {"kind": "draw", "item": 2},
        {"kind": "ask", "item": 2},
        {"kind": "sample", "items": [0, 2, 3, 4], "asked": [3, 4]},
        {"kind": "ask", "item": 3},
        {"kind": "ask", "item": 4},
    ]
    history += [{"kind": "label", "item": item, "label": "a"} for item in range(4)]
    settings = SimpleNamespace(classes=["a"], num_items=5, models=["m"], metric="accuracy")
    ledger = Ledger(settings, [{"ticket": ""} | event for event in history])
    assert facts.labels_by_purpose(ledger) == dict.fromkeys(
        ["choosing", "confirming", "measuring", "brought along"], 1
    )


def test_rare_classes_share_a_row():
    labels = np.r_[np.arange(1000), 7]
    both = scorecard(
        "accuracy",
        np.c_[labels, np.zeros_like(labels)],
        labels,
        classes=[f"c{n}" for n in range(1000)],
    )
    found = both.breakdown([0, 1])
    assert (found.basis, len(found.rows)) == ("pool", 12)
    assert found.rows[0] == ("c7", 2, ["2 (100%)", "0 (0%)"])
    assert found.rows[-1][:2] == ("989 other classes", 989)


def test_a_regression_by_range_and_by_example():
    predictions = [[0.0, 1], [0.5, 3], [4, 2], [9, 9], [5, 5]]
    labels = [0, 0, 2, 8, np.nan]
    sampled = scorecard("mae", predictions, labels, range(4)).breakdown([0, 1])
    assert sampled.rows == [("0", 2, ["0.25", "2"]), ("2", 1, ["2", "0"]), ("8", 1, ["1", "1"])]
    picked = scorecard("mae", predictions, labels)
    closer = [row.results for row in picked.breakdown([0, 1]).rows]
    assert closer == [["2", "0"], ["0", "1"], ["0", "0"]]
    ours, theirs = examples.examples(picked, [0, 1], STORED, LEDGER)
    assert [example.item_id for example in ours] == ["id1", "id0"]
    assert theirs == [("id2", [], "2", ["4", "2"], [None, None])]


def test_the_chosen_model_stands_out_among_2000():
    chances = {"probability_best": 0.1, "probability_within": 0.5}
    models = [
        Model(name=f"model {n}", expected_gap=n / 100, price=2000 - n, **chances)
        for n in range(2000)
    ]
    unread = dict.fromkeys(Status.__dataclass_fields__)
    known = {"best": "model 50", "tied": [], "models": models, "labels": 9, "tolerance": 1}
    status = Status(**unread | known)
    assert facts.leaders(status) == [*models[:8], models[50]]
    assert facts.compared_models(status) == ["model 50", "model 0"]
    chart = charts.price_against_gap(status)
    assert chart.prices.is_logarithmic
    assert chart.dots[-1].model.name == chart.names[0].text == "model 50"
    assert all(0 <= dot.x <= 100 and 0 <= dot.y <= 100 for dot in chart.dots)
    assert sum(dot.is_beyond for dot in chart.dots) == 1799


def test_a_metric_of_probabilities_compares_those():
    scores = np.array([[0.9, 0.6], [0.7, 0.7]])
    votes, probabilities = np.ones((2, 2), int), np.stack([1 - scores, scores], axis=2)
    pool = Pool(predictions=votes, groups=votes, num_classes=2, probabilities=probabilities)
    both = ClassScorecard(
        METRICS["log_loss"](2), pool, np.ones(2, int), np.zeros(0, int), 0.95, classes=["no", "yes"]
    )
    (ours,), theirs = examples.examples(both, [0, 1], STORED, LEDGER)
    assert ours.predictions == ["yes (90% for the truth)", "yes (60% for the truth)"]
    assert theirs == []
