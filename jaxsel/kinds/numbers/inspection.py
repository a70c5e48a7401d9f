"""How far regressors differ, and which of them may be in other units."""

import dataclasses
from typing import Any

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.pool import has_label
from jaxsel.data.statistics import Statistics
from jaxsel.kinds.shared.oddities import (
    NO_DIFFERENCE,
    TELLING_LABELS,
    Oddities,
    oddities_of_labels,
    spaced_sample,
)

_FAR_OFF = 5


def describe(collection: Collection) -> Statistics:
    predictions, labels, errors = collection.predictions, collection.labels, None
    if labels is not None and (known := has_label(labels)).any():
        errors = np.abs(predictions[known] - labels[known, None]).mean(axis=0)
    differing = int((predictions != predictions[:, :1]).any(axis=1).sum())
    return Statistics(disagreeing_items=differing, absolute_errors=errors)


def diagnose(collection: Collection, metric: type[Metric]) -> Oddities:
    return dataclasses.replace(oddities_of_labels(collection, metric), far_off=_far_off(collection))


def introduce(collection: Collection) -> str:
    lowest, highest = collection.predictions.min(), collection.predictions.max()
    return f"predictions: numbers from {lowest:g} to {highest:g}"


def explain(
    collection: Collection, found: Statistics, metric: type[Metric]
) -> tuple[dict[str, Any], list[str]]:
    count = found.disagreeing_items
    text = f"The models' numbers differ on {count:,} items ({count / collection.num_items:.1%})."
    return {"outputs": "numbers"}, [text if count else NO_DIFFERENCE]


def _far_off(collection: Collection) -> list[str]:
    """The models whose numbers look like a feature, an id or other units."""
    predictions = spaced_sample(collection).predictions
    if collection.num_models < 3 or collection.num_items < TELLING_LABELS:
        return []
    middle = np.median(predictions, axis=1)
    gaps = np.median(np.abs(predictions - middle[:, None]), axis=0)
    spread = np.abs(middle - np.median(middle)).mean()  # about the gap of a constant model
    is_far = gaps > max(_FAR_OFF * np.median(gaps), 1.5 * spread)
    return [collection.model_names[model] for model in np.flatnonzero(is_far)]
