"""Metrics that give every class the same weight, however rare it is."""

import numpy as np

from jaxsel.core.metric import (
    Array,
    Metric,
    RatioMetric,
    Statistic,
    Tally,
    Totals,
    lead_in_separation,
)
from jaxsel.core.ranges import Range
from jaxsel.data.pool import MISSING


class BalancedAccuracy(RatioMetric):
    """The mean recall, over the classes that occur among the labels."""

    name = "balanced_accuracy"
    title = "balanced accuracy"
    why_no_test = "its test needs exactly two classes, and a prediction on every item"

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        return _hits_and_support(outputs, labels)

    def value(self, totals: Totals) -> Array:
        return _mean_ratio(totals["hits"], totals["support"])

    def has_bounds(self, outputs: np.ndarray) -> bool:
        return self.num_classes == 2 and bool((outputs != MISSING).all())

    def is_positive(self, labels: np.ndarray) -> np.ndarray:
        return labels == 1

    def lead(self, tally: Tally) -> Range:
        positives, size = tally.found + tally.missed, tally.num_items
        has_one_class = positives.most < 1 or positives.least > size - 1
        may_have_one_class = positives.least < 1 or positives.most > size - 1
        classes = Range(1 if may_have_one_class else 2, 1 if has_one_class else 2)
        return lead_in_separation(tally) / classes


class MacroF1(Metric):
    """The mean F1, over the classes that occur among the labels or a model's own predictions."""

    name = "macro_f1"
    title = "macro F1"
    why_no_test = "it divides by the unknown size of every class"

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        predicted = Statistic(outputs != MISSING, of_class=outputs.clip(min=0))
        return _hits_and_support(outputs, labels) | {"predicted": predicted}

    def value(self, totals: Totals) -> Array:
        return _mean_ratio(2 * totals["hits"], totals["predicted"] + totals["support"])


def _hits_and_support(outputs: Array, labels: Array) -> dict[str, Statistic]:
    return {
        "hits": Statistic(outputs == labels, of_class=labels),
        "support": Statistic(labels != MISSING, of_class=labels),
    }


def _mean_ratio(numerators: Array, denominators: Array) -> Array:
    """[K] The mean over the classes whose denominator [K, C] is not zero."""
    ratios = numerators / denominators.clip(min=1)
    return ratios.sum(axis=1) / (denominators > 0).sum(axis=1).clip(min=1)
