"""The guarantees under metrics other than accuracy, against scikit-learn and brute force."""

import itertools

import numpy as np
import pytest
from sklearn import metrics as sk

from experiments import metrics as experiment
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.data.pool import Pool, only
from jaxsel.kinds.kind import evidence_for
from jaxsel.kinds.registry import METRICS

COSTS = np.array([[0, 0.1], [0.7, 0]])
REFERENCES = {
    "f1": lambda y, p: sk.f1_score(y, p >= 0.5, zero_division=0),
    "balanced_accuracy": lambda y, p: np.mean([np.mean((p >= 0.5)[y == c] == c) for c in set(y)]),
    "roc_auc": sk.roc_auc_score,
    "cost": lambda y, p: -COSTS[y, 1 * (p >= 0.5)].mean(),
    "log_loss": lambda y, p: np.log(np.where(y, p, 1 - p)).mean(),
    "macro_f1": lambda y, p: sk.f1_score(y, p >= 0.5, average="macro"),
}


def outputs_of(metric, scores):
    classes, probabilities = 1 * (scores >= 0.5), np.stack([1 - scores, scores], axis=2)
    return metric.outputs(
        Pool(predictions=classes, groups=classes, num_classes=2, probabilities=probabilities)
    )


@pytest.mark.parametrize("name", REFERENCES)
def test_no_labelling_of_the_rest_leaves_the_range_of_a_lead(name):
    metric = METRICS[name](2, positive=1, cost_matrix=tuple(map(tuple, COSTS)))
    for seed in range(6):
        rng, unknown = np.random.default_rng(seed), seed % 3
        scores, labels = rng.choice([0.1, 0.3, 0.6, 0.9], (8, 3)), rng.integers(2, size=8)
        labels[-2:] = 0, 1
        if seed > 3 and name != "roc_auc":  # perhaps no positive at all
            labels[:] = 0
        scores[:, 2] = scores[:, seed % 2]
        known = only(labels, np.arange(8) >= unknown)
        evidence = evidence_for(metric, outputs_of(metric, scores), known)
        lead = evidence.final_lead(0)
        for rest in itertools.product(range(2), repeat=unknown):
            ending = np.r_[rest, labels[unknown:]].astype(int)
            values = np.array([REFERENCES[name](ending, column) for column in scores.T])
            true = 8 * (values[0] - values) / (abs(values) if metric.is_loss else 1)
            assert (lead.least - 1e-8 <= true).all() and (true <= lead.most + 1e-8).all()
        assert lead.is_tied[2] or seed % 2
        assert unknown or (lead.width < 1e-8).all()
    assert isinstance(evidence, BoundedEvidence) == (name != "macro_f1")


def test_one_far_label_keeps_a_mean_absolute_error_from_being_refuted():
    outputs, labels = np.array([[9.0, 1.0]] * 5), np.array([0, 0, 0, 0, np.nan])
    lead = evidence_for(METRICS["mae"](), outputs, labels).final_lead(0)
    assert lead.is_refuted(0) and not lead.is_refuted(0.05)
    labels[-1] = -1e6
    assert evidence_for(METRICS["mae"](), outputs, labels).final_lead(0).is_certain(0.05)


@pytest.mark.heavy
@pytest.mark.parametrize("name", experiment.TESTED)
def test_a_gap_at_the_tolerance_is_seldom_misjudged_and_a_clear_one_is_decided(name):
    trap = experiment.trap(name)
    assert trap.share("confirmed", tolerance=0.999 * trap.gap, runs=30) <= 0.1
    assert trap.share("refuted", tolerance=1.001 * trap.gap, runs=30) <= 0.1
    assert trap.share("confirmed", tolerance=4 * trap.gap, runs=30, withheld=0) > 0.5
    assert trap.share("refuted", tolerance=0, runs=30, withheld=0) > 0.5


def test_a_model_that_can_still_draw_level_is_not_ruled_out():
    """Under log loss, 6/8 · 1/8 is exactly 2/8 · 3/8, and the sums of their logarithms are not."""
    rng, metric = np.random.default_rng(0), METRICS["log_loss"](num_classes=2)
    for _ in range(200):
        eighths, truth = rng.choice([1, 2, 3, 6], (4, 2)), rng.integers(2, size=4)
        of_classes = np.stack([8 - eighths, eighths], axis=2)
        labels = np.r_[truth[:3], -1]
        lead = evidence_for(metric, np.log(of_classes / 8), labels).final_lead(0)
        products = of_classes[np.arange(3), :, truth[:3]].prod(axis=0)[:, None] * of_classes[3]
        assert lead.is_refuted(0) == (products[0] < products[1]).all()
        assert lead.is_certain(0) == (products[0] >= products[1]).all()
