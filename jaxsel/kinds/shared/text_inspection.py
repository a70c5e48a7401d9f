"""How far the models' texts differ."""

from typing import Any

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.statistics import Statistics
from jaxsel.kinds.shared.oddities import NO_DIFFERENCE, TELLING_LABELS, Oddities, twins


def describe(collection: Collection) -> Statistics:
    firsts = collection.predictions
    return Statistics(
        disagreeing_items=int(firsts.any(axis=1).sum()),
        distinct_outputs=int((firsts == np.arange(firsts.shape[1])).sum()),
    )


def diagnose(collection: Collection, metric: type[Metric]) -> Oddities:
    names, labels, flawless = collection.model_names, collection.labels, []
    if labels is not None and collection.outputs is not None:
        known = labels.astype(bool)
        matches = (collection.outputs[known] == labels[known, None]).all(axis=0)
        flawless = [names[k] for k in np.flatnonzero(matches) if known.sum() >= TELLING_LABELS]
    duplicates = twins(names, collection.predictions.T)
    return Oddities(duplicates, constant=[], missing={}, mismapped={}, flawless=flawless)


def introduce(collection: Collection) -> str:
    if collection.outputs is None:
        return "outputs: none"
    lengths = list(map(len, collection.outputs.flat))
    return f"outputs: texts of {min(lengths):,} to {max(lengths):,} letters"


def explain(
    collection: Collection, found: Statistics, metric: type[Metric]
) -> tuple[dict[str, Any], list[str]]:
    count = found.disagreeing_items
    text = f"The models' outputs differ on {count:,} items ({count / collection.num_items:.1%})."
    facts = {"outputs": "texts", "distinct_outputs": found.distinct_outputs}
    return facts, [text if count else NO_DIFFERENCE]
