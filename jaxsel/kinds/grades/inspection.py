"""How many outputs there are to grade, and what the known scores say."""

from typing import Any

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.pool import has_label
from jaxsel.data.statistics import Statistics
from jaxsel.kinds.shared.oddities import Oddities, twins

_LEADERS = 5


def describe(collection: Collection) -> Statistics:
    assert collection.scores is not None
    firsts = collection.predictions
    return Statistics(
        disagreeing_items=int(firsts.any(axis=1).sum()),
        mean_scores=np.ma.masked_invalid(collection.scores).mean(axis=0).filled(np.nan),
        distinct_outputs=int((firsts == np.arange(firsts.shape[1])).sum()),
    )


def diagnose(collection: Collection, metric: type[Metric]) -> Oddities:
    duplicates = twins(collection.model_names, collection.predictions.T)
    return Oddities(duplicates, constant=[], missing={}, mismapped={})


def introduce(collection: Collection) -> str:
    assert collection.scale
    return f"scale: from {collection.scale[0]:g} to {collection.scale[1]:g}"


def explain(
    collection: Collection, found: Statistics, metric: type[Metric]
) -> tuple[dict[str, Any], list[str]]:
    assert collection.scores is not None and found.mean_scores is not None
    names, means, spent = collection.model_names, found.mean_scores, collection.pool().costs
    known = dict(zip(names, has_label(collection.scores).sum(axis=0).tolist(), strict=True))
    ranked = {names[k]: means[k] for k in np.argsort(-means, stable=True) if known[names[k]]}
    costs = {} if spent is None else dict(zip(names, spent.tolist(), strict=True))
    lines = [
        f"Of {collection.predictions.size:,} outputs, {found.distinct_outputs:,} are distinct "
        f"within their item, and {sum(known.values()):,} have a known score."
    ]
    if leaders := list(ranked.items())[:_LEADERS]:
        lines.append("The highest means of the known scores:")
        lines += [
            f"  {name}: {mean:.4g}, on {known[name]:,} of the items" for name, mean in leaders
        ]
    if costs:
        low, high = min(costs, key=costs.__getitem__), max(costs, key=costs.__getitem__)
        lines.append(f"Mean costs go from {costs[low]:.3g} ({low}) to {costs[high]:.3g} ({high}).")
    facts = {
        "outputs": "graded",
        "scale": collection.scale,
        "distinct_outputs": found.distinct_outputs,
        "known_scores": known,
        "mean_scores": ranked,
        "mean_costs": costs or None,
    }
    return facts, lines
