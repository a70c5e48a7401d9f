"""When a pool is decided, so that no further label can change its curves.

A simulation knows the labels, and so the best model. That model is safe from a rival once its lead
exceeds all that it may still lose to it. No strategy sees any of this.
"""

import numpy as np

from jaxsel.core.metric import Array, MeanMetric, Metric
from jaxsel.strategies.contract import Strategy


def best_and_wins_needed(
    strategy: Strategy, metric: Metric, outputs: np.ndarray, labels: np.ndarray
) -> tuple[int, np.ndarray]:
    """A best model, and [K] the `progress` that it needs. Only whole scores can decide a pool."""
    if not (isinstance(metric, MeanMetric) and metric.resolution):
        return 0, np.ones(outputs.shape[1])
    totals = metric.scores(outputs, labels[:, None]).sum(axis=0)
    best = totals.argmax()
    _, risks = _gains_and_risks(strategy, metric, outputs, labels[:, None], best)
    at_risk = risks.sum(axis=0)
    is_equal = (totals == totals[best]) & ((at_risk == 0) | (strategy.recommend is None))
    return best, np.where(is_equal, 0, at_risk + 1)


def progress(
    strategy: Strategy, metric: MeanMetric, outputs: Array, label: Array, best: Array
) -> Array:
    """[K] What one label adds to the best model's lead, and takes off what it may still lose."""
    gains, risks = _gains_and_risks(strategy, metric, outputs, label, best)
    return gains + risks


def _gains_and_risks(
    strategy: Strategy, metric: MeanMetric, outputs: Array, labels: Array, best: Array | np.integer
) -> tuple[Array, Array]:
    """[…, K] What the best model gains on each rival, and what it counted as able to lose."""
    scores = metric.scores(outputs, labels)
    gains = scores[..., best, None] - scores
    if strategy.recommend is None:  # the leader on the labels: only real losses can unseat it
        return gains, (-gains).clip(min=0)
    # A forecast may fear any loss that the predictions allow.
    return gains, -metric.gain_bounds(outputs[..., best, None], outputs)[0]
