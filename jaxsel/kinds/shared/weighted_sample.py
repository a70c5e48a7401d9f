"""A model's value from a sample with known, unequal chances, with a forecast as control variate.

Items are drawn by priority sampling (Duffield, Lund and Thorup, 2007), most often where their
effect on the value is hardest to foresee. The estimate weights each by its inverse chance, and is
corrected by how far the same weights miss the forecast's known total. That is the regression
estimator of survey sampling, and the tuned one of prediction-powered inference.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.core.metric import Metric, Totals
from jaxsel.core.ranges import Range
from jaxsel.data.pool import has_label
from jaxsel.kinds.scorecard import WeightedSample
from jaxsel.kinds.shared.bootstrap import Items

_UNIFORM_SHARE = 0.5  # of the chances, since the forecast may be wrong where it is sure
_NUDGE = 1e-6
_LEAST_FREEDOM = 28  # a smaller sample gives no value, unless it is all of the pool

Effects = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""`(outputs [n, 1], labels [n]) -> [n]`: what each item adds to the value, to first order."""


class Guess(NamedTuple):
    """One label that each item may have."""

    labels: np.ndarray  # [N]
    chances: np.ndarray  # [N]


class Foreseen(NamedTuple):
    """[N] Each item's effect on the value, as far as the models' outputs foretell it."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, metric: Metric, outputs: np.ndarray, guesses: Sequence[Guess]) -> "Foreseen":
        parts = [metric.totals(outputs, guess.labels, guess.chances) for guess in guesses]
        expected = {key: sum(part[key] for part in parts) for key in parts[0]}
        effects_of = _linearised(metric, expected)
        effects = np.array([effects_of(outputs, guess.labels) for guess in guesses])
        chances = np.array([guess.chances for guess in guesses])
        mean = (chances * effects).sum(axis=0)
        return cls(mean, np.sqrt((chances * np.square(effects - mean)).sum(axis=0)))

    @property
    def weights(self) -> np.ndarray:
        """[N] To which the chances of being drawn are proportional."""
        return _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * self.spread / (self.spread.mean() or 1)


def estimate(
    metric: Metric,
    pool: Items,
    sample: WeightedSample,
    foreseen: Foreseen,
    conceivable: Items,
    tail: float,
    luck: float,
) -> tuple[float, Range]:
    """The value of a model on this pool, and bounds that each fail with `tail`.

    `conceivable` holds items at their best and their worst. `luck` is the
    variance that drawing the pool adds, as a multiple of that of independent items.
    """
    outputs, labels = pool
    is_answered = has_label(labels[sample.items])
    items, weights = sample.items[is_answered], 1 / sample.chances[is_answered]
    totals = metric.totals(outputs[items], labels[items], weights)
    effects_of = _linearised(metric, totals)
    effects, extremes = effects_of(outputs[items], labels[items]), effects_of(*conceivable)

    standard = (foreseen.mean - foreseen.mean.mean()) / (foreseen.mean.std() or 1)
    features, roots = np.c_[np.ones(len(standard)), standard], np.sqrt(weights * (weights - 1))
    slopes = np.linalg.lstsq(roots[:, None] * features[items], roots * effects)[0]
    value = metric.value(totals)[0] + (features.sum(axis=0) - weights @ features[items]) @ slopes

    terms = (roots * (effects - features[items] @ slopes))[roots > 0]
    # A loss can be any size, so there the largest term stands for the one that was missed.
    unseen = 0 if metric.is_negated() else np.ptp(extremes) * roots.sum() / max(terms.size, 1)
    of_luck = luck * weights @ np.square(effects)
    below, above = (_margin(sign * terms, unseen, of_luck, tail) for sign in (-1, 1))
    lacking = (1 / sample.chances[~is_answered]).sum()
    unanswered = Range(extremes.min(initial=0), extremes.max(initial=0)) * lacking
    return float(value), Range(value - below, value + above) + unanswered


def _margin(terms: np.ndarray, unseen: float, of_luck: float, tail: float) -> float:
    """How far above the estimate the value may lie: Student's margin, for a skewed sum.

    A sample seldom holds the rare item that the forecast gets most wrong, so one is added.
    """
    from scipy.special import stdtrit  # which is slow to import

    variance = np.square(terms).sum() + terms.max(initial=unseen) ** 2 + of_luck
    z = stdtrit(max(terms.size - 2, _LEAST_FREEDOM), 1 - tail)
    skewness = max((terms**3).sum(), 0) / (variance**1.5 or 1)
    return float((z + skewness * (2 * z**2 + 1) / 6) * np.sqrt(variance))  # Cornish and Fisher


def _linearised(metric: Metric, totals: Totals) -> Effects:
    """By finite differences, as a metric is plain NumPy here."""
    steps = {key: _NUDGE * (abs(total).max() or 1) for key, total in totals.items()}
    # So that no class is absent.
    totals = {key: total + _NUDGE * steps[key] for key, total in totals.items()}

    def slopes_in(key: str) -> np.ndarray:
        size = totals[key].size
        nudged = {other: total.repeat(size, axis=0) for other, total in totals.items()}
        nudged[key] = nudged[key] + steps[key] * np.eye(size).reshape(nudged[key].shape)
        return (metric.value(nudged) - metric.value(totals)) / steps[key]

    slopes = {key: slopes_in(key) for key in totals}

    def effects(outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        found = np.zeros((len(labels), 1))
        for key, (amount, of_class) in metric.statistics(outputs, labels[:, None]).items():
            found += amount * slopes[key][0 if of_class is None else of_class]
        return found[:, 0]

    return effects
