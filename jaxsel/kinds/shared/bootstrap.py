"""An approximate interval for any metric, from the Bayesian bootstrap of a uniform sample.

A small sample seldom holds a rare positive or a huge error, so a plain bootstrap is too sure. As in
Gaffke's bound, one unseen item joins the sample: the worst for the lower end, and the best for the
upper. For a share, that gives Clopper and Pearson's interval.
"""

from typing import NamedTuple

import numpy as np

from jaxsel.core.metric import Metric, Totals

_DRAWS = 2000
_MOST_GROUPS = 500  # a larger sample is weighted in groups, which bounds the time
_SCALE = 1e6  # of the weights, since a metric takes any count under 1 for 1


class Items(NamedTuple):
    outputs: np.ndarray  # [n, 1] or [n, 1, C], of one model
    labels: np.ndarray  # [n]


def interval(
    metric: Metric, sample: Items, conceivable: Items, unanswered: int, tail: float
) -> tuple[float, float]:
    """Bounds on the value, each of which should fail with a probability of at most `tail`.

    The unseen item is one of the `conceivable`. Each unanswered item is taken to be like it.
    """
    rng, groups = np.random.default_rng(0), min(len(sample.labels), _MOST_GROUPS)
    seen = totals_by_group(metric, sample, groups)
    unseen = totals_by_group(metric, conceivable, len(conceivable.labels))
    with_each = metric.value({key: seen[key].sum(axis=0) + unseen[key] for key in seen})
    weights = rng.exponential(size=(_DRAWS, groups))
    drawn = {key: weights @ totals for key, totals in seen.items()}
    unseen_weights = rng.gamma(1 + unanswered, size=_DRAWS)

    def end(item: np.intp, level: float) -> float:
        added = {key: np.multiply.outer(unseen_weights, unseen[key][item]) for key in seen}
        return _quantile(metric.value({k: _SCALE * (drawn[k] + added[k]) for k in seen}), level)

    return end(with_each.argmin(), tail), end(with_each.argmax(), 1 - tail)


def totals_by_group(metric: Metric, items: Items, groups: int) -> Totals:
    """Totals [groups] or [groups, C], with the items dealt out to the groups in turn."""
    size, totals = len(items.labels), {}
    group = np.arange(size) % groups
    for key, (amount, of_class) in metric.statistics(items.outputs, items.labels[:, None]).items():
        amounts = np.broadcast_to(amount, (size, 1))[:, 0]
        if of_class is None:
            totals[key] = np.bincount(group, amounts)
        else:
            cells = group * metric.num_classes + of_class[:, 0]
            sums = np.bincount(cells, amounts, groups * metric.num_classes)
            totals[key] = sums.reshape(groups, -1)
    return totals


def _quantile(draws: np.ndarray, level: float) -> float:
    """From a curve with the draws' first three moments, as the level may lie beyond all draws."""
    from scipy.stats import pearson3  # which is slow to import

    mean, deviation = draws.mean(), draws.std()
    if deviation <= 1e-9 * abs(mean):
        return float(mean)
    skewness = (((draws - mean) / deviation) ** 3).mean()
    return float(pearson3.ppf(level, skewness, mean, deviation))
