"""From the name and options that a user gives to a metric that fits their collection."""

import math
from collections.abc import Sequence

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, unknown_name
from jaxsel.formats.tables.table import caseless
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.registry import METRICS

Costs = Sequence[tuple[str, str, float]]
"""A true class, a predicted class, and what that prediction costs."""

_MOST_COST_CLASSES = 200


def metric_name(collection: Collection, asked: str) -> str:
    """Graded outputs have one metric, which takes the place of the default."""
    return MeanGrade.name if collection.is_graded and asked == "accuracy" else asked


def metric_for(
    collection: Collection, name: str, positive: str | None = None, costs: Costs | None = None
) -> Metric:
    if name not in METRICS:
        raise unknown_name("metric", name, METRICS)
    kind, classes = METRICS[name], collection.class_names
    if collection.probabilities is not None and "positive" not in kind.takes:
        positive = None  # it only said which class the scores are of
    for option, value in {"positive": positive, "costs": costs}.items():
        if value is not None and option not in kind.takes:
            users = [other for other in METRICS if option in METRICS[other].takes]
            raise InputError(f"{option} is for the metric {' or '.join(users)}, not for {name}.")
    held = collection.is_numeric, collection.is_graded
    fitting = [key for key, other in METRICS.items() if (other.is_numeric, other.is_graded) == held]
    if name not in fitting:
        raise InputError(
            f"{collection.title} holds {collection.contents}, so the metric must be "
            f"{'one of ' if fitting[1:] else ''}{', '.join(fitting)}."
        )
    if collection.scale:
        return MeanGrade(scale=collection.scale)
    for needed in kind.needs:
        if getattr(collection, needed) is None:
            raise InputError(f"the metric {name} needs {needed}, and {collection.title} has none.")
    return kind(
        num_classes=len(classes),
        has_probabilities=collection.probabilities is not None,
        positive=_positive(classes, positive, name) if "positive" in kind.takes else None,
        costs=_cost_table(classes, costs) if "costs" in kind.takes else (),
    )


def _positive(classes: Sequence[str], positive: str | None, metric: str) -> int:
    if positive is None and sorted(classes) != ["0", "1"]:
        raise InputError(
            f"the metric {metric} needs the positive class, one of {first_few(classes, 10)}."
        )
    return _number_of("positive", "1" if positive is None else positive, classes)


def _cost_table(classes: Sequence[str], costs: Costs | None) -> tuple[tuple[float, ...], ...]:
    """[C, C] By true and predicted class. A right prediction is free unless it is listed."""
    if costs is None:
        raise InputError("the metric cost needs costs: a table of true, predicted and cost.")
    if len(classes) > _MOST_COST_CLASSES:
        raise InputError(f"the metric cost takes at most {_MOST_COST_CLASSES} classes.")
    listed: dict[tuple[int, int], float] = {}
    for true, predicted, cost in costs:
        pair = _number_of("costs", true, classes), _number_of("costs", predicted, classes)
        what = f"costs: predicting {predicted!r} for {true!r}"
        if not (math.isfinite(cost) and cost >= 0):
            raise InputError(f"{what} must cost a number of at least 0, not {cost:g}.")
        if listed.setdefault(pair, cost) != cost:
            raise InputError(f"{what} has two different costs.")
    numbers = range(len(classes))
    pairs = ((true, said) for true in numbers for said in numbers if true != said)
    if gaps := [
        (classes[true], classes[said]) for true, said in pairs if (true, said) not in listed
    ]:
        raise InputError(f"costs lacks these true and predicted classes: {first_few(gaps, 5)}.")
    return tuple(tuple(listed.get((true, said), 0.0) for said in numbers) for true in numbers)


def _number_of(key: str, typed: str, classes: Sequence[str]) -> int:
    """The class of this name, or else the one that differs from it only in letter case."""
    alike = [name for name in classes if caseless(name) == caseless(typed)]
    if typed not in classes and len(alike) != 1:
        raise unknown_name(key, typed, classes)
    return classes.index(typed if typed in classes else alike[0])
