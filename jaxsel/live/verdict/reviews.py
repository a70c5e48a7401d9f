"""How much a verdict hangs on each label, and how far the models doubt that label."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.pool import MISSING, has_label
from jaxsel.kinds.bootstrap import Items, totals_by_group
from jaxsel.kinds.grades.metric import MeanGrade

_MOST_TRIED = 10  # classes; among more, only the two models' predictions are tried
_LEAST_DOUBT = 0.1  # of a label that every model agrees with


class Stakes(NamedTuple):
    """What n labels mean for one model's lead over one rival."""

    items: np.ndarray  # [n]
    worst: np.ndarray  # [n] the other label that would hurt the lead most
    swing: np.ndarray  # [n] by how much, in any unit
    worth: np.ndarray  # [n] of a review: how far any label could move the lead, times its doubt


def stakes_of_labels(
    metric: Metric,
    outputs: np.ndarray,
    predictions: np.ndarray,
    labels: np.ndarray,
    model: int,
    rival: int,
) -> Stakes:
    items = np.flatnonzero(has_label(labels))
    given, said, outputs = labels[items], predictions[items], outputs[items]

    def values_if(other: np.ndarray, of_model: int) -> np.ndarray:
        """[n] A model's value on the labelled items, if each alone had the other label."""
        now, then = (
            totals_by_group(metric, Items(outputs[:, [of_model]], each), len(items))
            for each in (given, other)
        )
        return metric.value({key: now[key].sum(axis=0) - now[key] + then[key] for key in now})

    others = [given, *(np.where(has_label(said[:, k]), said[:, k], given) for k in (rival, model))]
    if metric.num_classes <= _MOST_TRIED:
        others += [np.full_like(given, label) for label in range(metric.num_classes)]
    leads = np.stack([values_if(other, model) - values_if(other, rival) for other in others])
    if metric.is_numeric:
        misses = abs(given - np.median(said, axis=1))
        doubt = misses / (misses + said.std(axis=1)).clip(min=1e-30)
    else:
        doubt = ((said != given[:, None]) & (said != MISSING)).mean(axis=1)
    worst = np.stack(others)[leads.argmin(axis=0), np.arange(len(items))]
    if metric.is_loss:  # so that the rounding below does not depend on its unit
        leads /= abs(values_if(given, model)).max(initial=0) or 1
    # Labels on both sides count. To review only the leader's wins would tilt the verdict.
    worth = np.ptp(leads, axis=0).round(12) * (doubt + _LEAST_DOUBT)
    return Stakes(items, worst, (leads[0] - leads.min(axis=0)).round(12), worth)


def stakes_of_grades(
    metric: MeanGrade, firsts: np.ndarray, grades: np.ndarray, model: int, rival: int
) -> Stakes:
    """The model's own grades could be the lowest, and the rival's the highest."""
    rows = np.flatnonzero(firsts[:, model] != firsts[:, rival])
    cells = (rows[:, None] * firsts.shape[1] + firsts[rows][:, [model, rival]]).ravel()
    worst, is_graded = np.tile(metric.scale, len(rows)), has_label(grades[cells])
    apart = np.nan_to_num(np.ptp(metric.shares(grades[cells]).reshape(-1, 2), axis=1)).repeat(2)
    cells, worst = cells[is_graded], worst[is_graded]
    return Stakes(cells, worst, abs(grades[cells] - worst), apart[is_graded] + _LEAST_DOUBT)


def changes_to_overturn(
    labels: np.ndarray, stakes: Stakes, is_overturned: Callable[[np.ndarray], bool]
) -> int | None:
    """How many labels must change, the weightiest first. None if even all of them would not do."""
    order = np.argsort(-stakes.swing, kind="stable")[: (stakes.swing > 0).sum()]

    def suffices(count: int) -> bool:
        changed = labels.copy()
        changed[stakes.items[order[:count]]] = stakes.worst[order[:count]]
        return is_overturned(changed)

    count = bisect.bisect_left(range(len(order) + 1), True, lo=1, key=suffices)
    return count if count <= len(order) else None
