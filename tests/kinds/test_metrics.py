"""Each metric against scikit-learn, and through the engine."""

import dataclasses

import numpy as np
import pytest
from sklearn import metrics as sklearn

import jaxsel
from jaxsel.core.metric import MeanMetric
from jaxsel.kinds.registry import CLASSES as ON_CLASSES
from jaxsel.kinds.registry import METRICS, metric_for
from jaxsel.kinds.registry import NUMBERS as ON_NUMBERS
from tests.helpers import simulated_arrays

rng = np.random.default_rng(0)
ARRAYS = simulated_arrays(items=60, models=4, classes=3)
WEIGHTS = 2 * np.eye(3)[ARRAYS["predictions"]] + rng.integers(3, size=(60, 4, 3))  # ties and zeros
CLASSES = jaxsel.load(ARRAYS | {"probabilities": WEIGHTS / WEIGHTS.sum(axis=2, keepdims=True)})
TRUTH = rng.normal(0, 3, 60)
GUESSES = TRUTH[:, None] + rng.standard_t(3, (60, 4)) * [1, 1.2, 2, 0.9]
NUMBERS = jaxsel.load({"predictions": GUESSES, "labels": TRUTH, "source": "simulated"})
NAMES = [metric.name for metric in ON_CLASSES.metrics + ON_NUMBERS.metrics]
COSTS = np.array([[0, 1, 2], [10, 0.5, 1], [4, 3, 0]])
OPTIONS = {
    "f1": {"positive": 2},
    "roc_auc": {"positive": 2},
    "cost": {"costs": {true: dict(enumerate(row)) for true, row in enumerate(COSTS)}},
}
REFERENCES = {
    "accuracy": lambda y, said, p: sklearn.accuracy_score(y, said),
    "balanced_accuracy": lambda y, said, p: sklearn.balanced_accuracy_score(y, said),
    "macro_f1": lambda y, said, p: sklearn.f1_score(y, said, average="macro"),
    "f1": lambda y, said, p: sklearn.f1_score(y == 2, said == 2),
    "roc_auc": lambda y, said, p: sklearn.roc_auc_score(y == 2, p[:, 2]),
    "cost": lambda y, said, p: -(sklearn.confusion_matrix(y, said, normalize="all") * COSTS).sum(),
    "log_loss": lambda y, said, p: -sklearn.log_loss(y, p),
    "mae": lambda y, said, p: -sklearn.mean_absolute_error(y, said),
    "rmse": lambda y, said, p: -sklearn.root_mean_squared_error(y, said),
}


def case(name):
    collection = NUMBERS if METRICS[name].reads_numbers else CLASSES
    protocol = jaxsel.Protocol.of(collection, metric=name, **OPTIONS.get(name, {}))
    metric = metric_for(collection, name, protocol.positive, protocol.costs)
    return collection, metric, metric.outputs(collection.pool(extras=metric.needs))


def reference(name, collection):
    return np.array(
        [
            REFERENCES[name](collection.labels, said, CLASSES.probabilities[:, model])
            for model, said in enumerate(collection.predictions.T)
        ]
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_value_is_scikit_learns_at_once_and_label_by_label(name):
    collection, metric, outputs = case(name)
    totals = metric.empty_totals(outputs.shape[1:], collection.labels.dtype)
    for row, label in zip(outputs, collection.labels, strict=True):
        totals = metric.add(totals, row, label)
    for found in (totals, metric.totals(outputs, collection.labels)):
        np.testing.assert_allclose(metric.value(found), reference(name, collection), rtol=1e-9)


@pytest.mark.parametrize("name", [n for n in NAMES if issubclass(METRICS[n], MeanMetric)])
def test_the_bounds_of_a_gain_are_reached_and_never_passed(name):
    _, metric, outputs = case(name)
    tried = np.linspace(-99, 99, 67) if metric.reads_numbers else range(3)
    scores = np.array([metric.scores(outputs, np.full((60, 1), label)) for label in tried])
    gains = scores[:, :, :1] - scores
    low, high = metric.gain_bounds(outputs[:, :1], outputs)
    np.testing.assert_allclose([low, high], [gains.min(axis=0), gains.max(axis=0)], atol=1e-9)


@pytest.mark.slow  # the other metrics are run to their last label in a live selection
@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "roc_auc"])
def test_with_every_label_bayes_picker_is_sure_of_the_best(name, tmp_path):
    collection, metric, _ = case(name)
    settings = {"metric": name, "confirm": name != "macro_f1", **OPTIONS.get(name, {})}
    result = jaxsel.simulate(collection, "bayes_picker", realisations=1, batch=4, **settings)
    values, runs = reference(name, collection), result.runs["bayes_picker"]
    unit = -values.max() if metric.is_loss else 1
    np.testing.assert_allclose(
        result.model_gaps[0], 100 * (values.max() - values) / unit, atol=1e-7
    )
    assert (runs.recommended[0, 0, -1], runs.confidence[0, 0, -1]) == (values.argmax(), 1)
    assert 0 < runs.confidence[0, 0, 0] < 0.95
    if settings["confirm"]:
        assert (runs.confirmed[0, 0], result.summary()[0]["certain_share"]) == (values.argmax(), 1)
    result.save(tmp_path / "results.npz")
    assert jaxsel.Result.load(tmp_path / "results.npz").protocol == result.protocol


def test_costs_come_from_a_table_too(tmp_path):
    rows = [f"{t};{p};{COSTS[t, p]}" for t, p in np.ndindex(3, 3) if COSTS[t, p]]
    (tmp_path / "costs.csv").write_text("\n".join(["True class;Predicted;Cost", *rows]))
    costs = jaxsel.Protocol.of(CLASSES, metric="cost", costs=tmp_path / "costs.csv").costs
    assert metric_for(CLASSES, "cost", costs=costs) == case("cost")[1]


def test_whole_numbers_are_numbers_under_a_numeric_metric():
    counts = jaxsel.load({"predictions": [[10, 12], [20, 29], [5, 4]], "labels": [10, 30, 4]})
    result = jaxsel.simulate(counts, "uniform", metric="mae", realisations=1)
    assert result.model_gaps[0].tolist() == pytest.approx([100 * (11 - 3) / 3, 0])


@pytest.mark.parametrize(
    ("collection", "settings", "message"),
    [
        (CLASSES, {"metric": "f1"}, "needs the positive class, one of '0', '1', '2'"),
        (CLASSES, {"metric": "f1", "positive": "fraud"}, "positive: 'fraud' is not one of"),
        (
            dataclasses.replace(CLASSES, probabilities=None),
            {"positive": 1},
            "positive is for the metric f1 or roc_auc",
        ),
        (CLASSES, {"metric": "macro_f1", "confirm": True}, "no valid test"),
        (CLASSES, {"metric": "cost"}, "needs costs"),
        (CLASSES, {"metric": "cost", "costs": {0: {1: 1}}}, r"lacks .*\('0', '2'\)"),
        (CLASSES, {"metric": "cost", "costs": {0: {1: -1}}}, "at least 0"),
        (CLASSES, {"metric": "cost", "costs": {0: 1}}, "must have the form"),
        (dataclasses.replace(CLASSES, probabilities=None), {"metric": "log_loss"}, "needs prob"),
        (
            dataclasses.replace(CLASSES, labels=0 * CLASSES.labels),
            {"metric": "f1", "positive": 1},
            "no item of the positive",
        ),
        (NUMBERS, {}, "holds numbers, so the metric must be one of mae, rmse"),
        (NUMBERS, {"metric": "mae", "strategies": "amc"}, "amc works on classes"),
    ],
)
def test_a_metric_that_does_not_fit_is_named(collection, settings, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.simulate(collection, **{"strategies": "uniform"} | settings)


def test_a_prediction_that_is_no_number_is_refused():
    with pytest.raises(jaxsel.InputError, match="nan"):
        jaxsel.load({"predictions": [[0.5, np.nan]], "labels": [0.1]}, metric="mae")
