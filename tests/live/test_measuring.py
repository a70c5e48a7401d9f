import dataclasses

import numpy as np
import pytest
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import jaxsel
from jaxsel.data.pool import Pool, only
from jaxsel.kinds.registry import CLASSES, KINDS, METRICS, NUMBERS
from jaxsel.kinds.shared import bootstrap
from jaxsel.report.selection import wording
from jaxsel.report.selection.next_steps import next_steps

ITEMS = 1000
REFERENCES = {
    "accuracy": lambda labels, scores: metrics.accuracy_score(labels, scores > 0.5),
    "balanced_accuracy": lambda labels, scores: metrics.balanced_accuracy_score(
        labels, scores > 0.5
    ),
    "macro_f1": lambda labels, scores: metrics.f1_score(labels, scores > 0.5, average="macro"),
    "f1": lambda labels, scores: metrics.f1_score(labels, scores > 0.5),
    "roc_auc": metrics.roc_auc_score,
    "cost": lambda labels, scores: np.where(labels, 5 * (scores <= 0.5), scores > 0.5).mean(),
    "log_loss": metrics.log_loss,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


def labels_and_scores():
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(ITEMS) < 0.08)
    return labels, 1 / (1 + np.exp(2 - 3 * labels[:, None] - rng.normal(size=(ITEMS, 2))))


def gauge(name, sampled, labelled=None):
    labels, scores = labels_and_scores()
    metric = METRICS[name](2, cost_matrix=((0, 1), (5, 0)))
    if "positive" in metric.takes:
        metric = dataclasses.replace(metric, positive=1)
    classes = 1 * (scores > 0.5)
    pool = Pool(
        predictions=scores if metric.reads_numbers else classes,
        groups=classes,
        num_classes=2,
        probabilities=np.stack([1 - scores, scores], axis=2),
    )
    known = np.isin(np.arange(ITEMS), sampled if labelled is None else labelled)
    return KINDS[metric.name].scorecard(
        metric, pool, only(labels * 1.0 if metric.reads_numbers else labels, known), sampled, 0.95
    )


@pytest.mark.parametrize("name", [metric.name for metric in CLASSES.metrics + NUMBERS.metrics])
def test_a_value_comes_from_the_sample_alone_until_it_is_exact(name):
    (labels, scores), sampled = labels_and_scores(), np.arange(150)
    truth = REFERENCES[name](labels, scores[:, 1])
    found = gauge(name, sampled, labelled=np.arange(400)).value(1)
    assert found.estimate == pytest.approx(REFERENCES[name](labels[:150], scores[:150, 1]))
    assert found.low < truth < found.high
    assert (found.labels, found.is_approximate) == (150, name != "accuracy")

    with_gaps = gauge(name, np.arange(160), labelled=sampled).value(1)
    assert with_gaps.unanswered == 10
    assert with_gaps.low < found.low and found.high <= with_gaps.high

    assert gauge(name, sampled[:0], labelled=np.arange(400)).value(1) is None
    exact = gauge(name, sampled[:0], labelled=np.arange(ITEMS)).value(1)
    assert exact == jaxsel.Value(estimate=pytest.approx(truth), labels=ITEMS)


def test_too_small_a_sample_gives_no_value():
    negatives = np.flatnonzero(labels_and_scores()[0] == 0)[:50]
    assert gauge("f1", negatives).value(0) is None
    assert gauge("macro_f1", np.arange(9)).value(0) is None
    found = gauge("balanced_accuracy", negatives).value(0)
    assert found.low < 0.5, "the positives' recall could be anything"


@pytest.mark.parametrize(("right", "size"), [(30, 40), (1900, 2000)])
def test_for_a_share_the_bootstrap_is_clopper_and_pearsons(right, size):
    outputs = np.random.default_rng(0).permutation(size)[:, None] < right
    sample = bootstrap.Items(1 * outputs, np.ones(size, int))
    conceivable = bootstrap.Items(np.array([[0], [1]]), np.ones(2, int))
    low, high = proportion_confint(right, size, method="beta")
    found = bootstrap.interval(METRICS["accuracy"](2), sample, conceivable, 0, 0.025)
    assert found == pytest.approx((low, high), abs=0.08 * (high - low))


@pytest.mark.slow
def test_under_f1_the_status_gives_f1_and_not_accuracy(start):
    labels, scores = labels_and_scores()
    selection = start({"predictions": 1 * (scores > 0.5)}, metric="f1")
    stopped = dataclasses.replace(selection.status(), can_stop=True)
    assert list(next_steps(stopped, selection.path))[-1].endswith("# for its F1")
    selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(150, uniform=True)})
    status = selection.status()
    _about_new_items, sentence = wording.details(status)
    assert sentence.startswith(f"The F1 of {status.best} is about {status.value.estimate:.1%}")
    assert "approximate 95% interval" in sentence
