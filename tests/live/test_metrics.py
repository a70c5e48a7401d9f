"""Selections by other metrics and by price, on simulated models."""

import json

import numpy as np
import openpyxl
import pytest
from sklearn import metrics as sk

import jaxsel
from jaxsel.formats.exchange.batches import Question, write_batch
from jaxsel.formats.limits import Limits
from jaxsel.kinds.registry import METRICS
from jaxsel.live.pool import contents
from jaxsel.report.selection import wording
from tests.helpers import command

RNG = np.random.default_rng(0)
IS_FRAUD = RNG.random(300) < 0.15
TRUTH = np.where(IS_FRAUD, "fraud", "ok")
_LOGITS = 4 * IS_FRAUD[:, None] - [2, 2, 5] + RNG.normal(size=(300, 3)) * [1.6, 1, 0.5]
SCORES = 1 / (1 + np.exp(-_LOGITS))
PRICES = RNG.normal(300, 80, 300).round(1)
GUESSES = PRICES[:, None] + RNG.normal(size=(300, 3)) * [20, 6, 30]
COSTS = {"fraud": {"ok": 5}, "ok": {"fraud": 1}}
LOSSES = {
    "f1": lambda s: -sk.f1_score(IS_FRAUD, s >= 0.5),
    "cost": lambda s: np.mean(((s >= 0.5) != IS_FRAUD) * np.where(IS_FRAUD, 5, 1)),
    "log_loss": lambda s: sk.log_loss(IS_FRAUD, s),
    "mae": lambda guess: sk.mean_absolute_error(PRICES, guess),
}


@pytest.fixture
def table(tmp_path):
    def write(values):
        rows = (",".join(map(repr, [row, *cells])) for row, cells in enumerate(values.tolist()))
        (tmp_path / "models.csv").write_text("\n".join(["id,a,b,c", *rows]))
        return tmp_path / "models.csv"

    return write


def label_until_it_can_stop(selection, truth):
    while not selection.status().can_stop:
        selection.tell({q.item_id: truth[int(q.item_id)] for q in selection.ask(20)})
    return selection.status()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
@pytest.mark.parametrize("metric", ["f1", "cost", "log_loss", "mae"])
def test_the_best_is_found_and_confirmed_and_in_the_end_gaps_are_exact(start, table, metric):
    kind = METRICS[metric]
    values, truth = (GUESSES, PRICES) if kind.reads_numbers else (SCORES, TRUTH)
    options = {} if kind.reads_numbers else {"positive": "fraud"}
    selection = start(
        table(values), metric=metric, costs=COSTS if metric == "cost" else None, **options
    )
    losses = np.array([LOSSES[metric](column) for column in values.T])
    best = "abc"[losses.argmin()]
    status = label_until_it_can_stop(selection, truth)
    assert (status.best, status.tolerance, status.labels < 200) == (best, 1, True)

    selection.confirm()
    test = label_until_it_can_stop(selection, truth).confirmation
    lead = (np.sort(losses)[1] - losses.min()) * (1 if kind.is_loss else 100)
    assert test.state == "confirmed"
    assert test.difference.low - 1e-5 <= lead <= test.difference.high + 1e-5

    selection.tell(dict(enumerate(truth)))
    status = selection.status()
    gaps = 100 * (losses - losses.min()) / (losses.min() if kind.is_loss else 1)
    assert (status.best, status.level) == (best, "certain")
    assert [m.expected_gap for m in status.models] == pytest.approx(
        np.sort(gaps), rel=1e-3, abs=1e-3
    )


@pytest.fixture
def duel():
    """Of 300 items with the label 0, model 0 is right on 210 and model 1 on 90."""
    return np.repeat([[0, 1], [1, 0]], [210, 90], axis=0)


def test_the_gate_refutes_a_worse_model_long_before_counting_does(start, duel):
    selection = start(duel, tolerance=1)
    command("status", selection.path, "--check", status=4)
    selection.confirm("model_1")
    while selection.status().confirmation.state != "refuted":
        command("status", selection.path, "--check", status=4)
        selection.tell({question.item_id: 0 for question in selection.ask(30)})
    status = selection.status()
    test = status.confirmation
    assert status.labels <= 120 and not test.is_counted_out
    assert test.difference.low <= -40 <= test.difference.high < -1
    assert "refutes a good model in at most 5%" in wording.certainty(status)
    assert "accuracy of model_1 minus that of model_0 is about -" in wording.difference(status)
    command("status", selection.path, "--check", status=3)

    selection.confirm("model_0")
    label_until_it_can_stop(selection, [0] * 300)
    assert selection.status().level == "confirmed"
    command("status", selection.path, "--check")


@pytest.mark.slow
def test_the_cheapest_model_within_the_tolerance_is_recommended(start):
    truth = np.zeros(600, int)
    wrong = np.arange(600)[:, None]
    predictions = 1 * ((wrong >= [0, 60, 130, 60]) & (wrong < [60, 130, 280, 130]))
    prices = {"model_0": 10, "model_1": 3, "model_2": 1, "model_3": 2}
    selection = start(predictions, prices=prices, tolerance=5)
    status = label_until_it_can_stop(selection, truth)
    assert (status.best, status.tied, status.cheaper) == ("model_3", [], [])
    assert status.labels < 150

    data = jaxsel.load({"predictions": predictions, "labels": truth})
    settings = {"prices": prices, "tolerance": 5, "realisations": 3, "pool_size": 600}
    (row,) = jaxsel.simulate(data, "bayes_picker", budget=200, **settings).summary()
    assert (row["stop_price"], row["least_price"], row["stop_correct"]) == (2, 2, 1)


@pytest.fixture
def unjudged(monkeypatch):
    """Spares a test the forecast with which a selection starts."""
    monkeypatch.setattr(jaxsel.Selection, "status", lambda selection, **_: None)


@pytest.mark.filterwarnings("ignore")
def test_numbers_come_as_typed_and_a_slip_of_units_is_held_back(start, table, unjudged):
    selection = start(table(GUESSES), metric="mae")
    receipt = selection.tell({0: "310,5", 1: 1000 * PRICES[1], 2: " 2.9e2", 3: PRICES[3] / 1000})
    assert (selection.labels()["0"], selection.labels()["2"]) == ("310.5", "290")
    assert receipt.queried == ["1", "3"] and "Is the unit right?" in receipt.notes[0]
    assert selection.tell({0: 310.50}).known == ["0"]
    assert selection.tell({1: 1000 * PRICES[1]}, outliers=True).stored == ["1"]
    for typed, message in {
        "1,234": "decimal comma",
        "12 kg": "no plain",
        "inf": "no plain",
    }.items():
        with pytest.raises(jaxsel.InputError, match=message):
            selection.tell({5: typed})


@pytest.mark.filterwarnings("ignore")
def test_numbers_go_through_label_studio_and_a_workbook(start, table, tmp_path, unjudged):
    selection = start(table(GUESSES), metric="mae")
    for name in ("batch.json", "batch.xlsx"):
        write_batch(tmp_path / name, [Question("q-1", "0", {})], selection.classes)
    assert "<Number " in (tmp_path / "batch.xml").read_text()
    assert not openpyxl.load_workbook(tmp_path / "batch.xlsx").active.data_validations.count

    result = {"from_name": "label", "type": "number", "value": {"number": 0}}
    exports = {
        "full.json": [{"data": {"item_id": "0"}, "annotations": [{"result": [result]}]}],
        "min.json": [{"item_id": "1", "label": [{"number": 301.5}]}],
    }
    for name, tasks in exports.items():
        (tmp_path / name).write_text(json.dumps(tasks))
        selection.tell(tmp_path / name, outliers=True)
    assert selection.labels() == {"0": "0", "1": "301.5"}


@pytest.mark.filterwarnings("ignore")
def test_one_word_may_stand_for_the_class_that_scores_leave_unnamed(start, table, unjudged):
    selection = start(table(SCORES), metric="f1", positive="fraud")
    for doubtful in ("frud", "1", "yes"):
        with pytest.raises(jaxsel.InputError, match="no model predicts"):
            selection.tell({0: doubtful})
    assert "'ok' is taken to mean 'not fraud'" in selection.tell({0: "ok", 1: "fraud"}).notes[0]
    selection.tell({2: "OK"})
    assert selection.labels() == {"0": "not fraud", "1": "fraud", "2": "not fraud"}
    with pytest.raises(jaxsel.InputError, match="no model predicts 'fine'"):
        selection.tell({3: "fine"})
    named = start(table(SCORES), metric="f1", positive="fraud", labels={0: "ok"})
    assert sorted(named.classes) == ["fraud", "ok"]


@pytest.mark.filterwarnings("ignore:.*scores")
def test_what_cannot_be_selected_is_named(start, table, monkeypatch, unjudged):
    with pytest.raises(jaxsel.InputError, match="no model predicts the positive class '1'"):
        start(table(SCORES / 3), metric="f1")
    with pytest.raises(jaxsel.InputError, match="needs to know every class"):
        start(table(SCORES), metric="log_loss").tell({0: "gnu"}, new_classes=True)
    with pytest.raises(jaxsel.InputError, match="no valid test for rmse"):
        start(table(GUESSES), metric="rmse").confirm("a")
    monkeypatch.setattr(contents, "LIMITS", Limits(probabilities=1000))
    with pytest.raises(jaxsel.InputError, match="up to 1,000 probabilities"):
        start(table(SCORES), metric="roc_auc")
    with pytest.warns(UserWarning, match="goes on with the predicted classes alone"):
        start(table(SCORES))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_pool_without_positives_passes_no_gate(start, table):
    selection = start(table(SCORES), metric="f1", positive="fraud")
    selection.tell(dict.fromkeys(range(300), "ok"))
    assert wording.headline(selection.status()).endswith("the pool has no positives")
    command("status", selection.path, "--check", status=4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*matches every known label")
def test_numbers_that_one_model_predicts_exactly_still_get_a_forecast(start):
    predictions = np.random.default_rng(0).normal(size=(300, 3))
    labels = dict(enumerate(predictions[:250, 1].tolist()))
    status = start({"predictions": predictions}, metric="mae", labels=labels).status(overturn=False)
    assert status.best == "model_1" and status.population_confidence > 0.99
    assert np.isfinite([model.expected_gap for model in status.models]).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("metric", ["cost", "mae", "rmse"])
def test_a_model_without_any_loss_wins_on_new_items_too(start, metric):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=100)
    predictions = truth[:, None] ^ (rng.random((100, 3)) < [0.3, 0, 0.4])
    costs = {"costs": {"0": {"1": 1}, "1": {"0": 3}}} if metric == "cost" else {}
    data = jaxsel.load({"predictions": predictions, "model_names": list("abc")}, metric=metric)
    selection = start(data, metric=metric, **costs)
    selection.tell(dict(enumerate(truth.tolist())))
    status = selection.status()
    assert (status.best, status.level) == ("b", "certain")
    assert status.population_confidence > 0.95 and status.more_items == 0
