"""From the positive class and the costs that a user names to the numbers that a metric holds."""

import math
from collections.abc import Sequence
from typing import Any

from jaxsel.core.metric import Costs, Metric
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, unknown_name
from jaxsel.formats.tables.table import caseless

_MOST_COST_CLASSES = 200


def metric_fields(
    collection: Collection, metric: type[Metric], positive: str | None, costs: Costs | None
) -> dict[str, Any]:
    classes, takes = collection.class_names, metric.takes
    return {
        "num_classes": len(classes),
        "has_probabilities": collection.probabilities is not None,
        "positive": _positive(classes, positive, metric.name) if "positive" in takes else None,
        "cost_matrix": _cost_table(classes, costs) if "costs" in takes else (),
    }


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
