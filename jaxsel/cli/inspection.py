"""`jaxsel inspect`: how a file of predictions is read, and what is odd about it."""

import dataclasses
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from jaxsel.cli import options
from jaxsel.console import say, warn
from jaxsel.errors import first_few

if TYPE_CHECKING:
    from jaxsel.data.collection import Collection
    from jaxsel.data.statistics import Statistics
    from jaxsel.formats.hints import Hints

_LEADERS = 5


@options.with_hints
def inspect(
    predictions: options.Predictions, as_json: options.Json = False, *, hints: "Hints"
) -> None:
    """Check a file of predictions, before any label is paid for."""
    from jaxsel.data.diagnosis import diagnose
    from jaxsel.data.pool import has_label
    from jaxsel.data.statistics import describe
    from jaxsel.formats.sources import read
    from jaxsel.live.pool.contents import LIMITS

    found = read(*predictions, hints=hints, limits=LIMITS)
    statistics, oddities = describe(found), diagnose(found, hints.metric or "accuracy")
    labels = 0 if found.labels is None else int(has_label(found.labels).sum())
    notes = [*found.notes, *oddities.warnings()]
    grading = _grading(found, statistics)
    if as_json:
        facts = {
            "items": found.num_items,
            "models": found.model_names,
            "classes": found.class_names,
            "outputs": _outputs(found),
            "disagreeing_items": statistics.disagreeing_items,
            "kappa": statistics.kappa,
            **dataclasses.asdict(oddities),
            **grading,
            "source": found.source,
            "labels": labels,
            "roles": found.roles,
            "warnings": notes,
        }
        options.print_json(facts)
        return
    introduce(found)
    for line in _in_words(found, grading) if grading else [_agreement(found, statistics, hints)]:
        say(line)
    if labels:
        say(f"{labels:,} items have a label already.")
    for note in notes:
        warn(note)


def introduce(collection: "Collection") -> None:
    """Prints the collection's size, the role of each column, and the classes or the scale."""
    say(repr(collection), style="bold")
    by_role = defaultdict(list)
    for column, role in (
        collection.roles or dict.fromkeys(collection.model_names, "model")
    ).items():
        by_role[role].append(column)
    for role, columns in by_role.items():
        say(f"  {role}: {first_few(columns, 60)}")
    if collection.item_ids is None:
        say("  id: the row's number, from 0")
    if collection.scale:
        say(f"  scale: from {collection.scale[0]:g} to {collection.scale[1]:g}")
    elif collection.is_numeric:
        lowest, highest = collection.predictions.min(), collection.predictions.max()
        say(f"  predictions: numbers from {lowest:g} to {highest:g}")
    else:
        beside = "" if collection.probabilities is None else ", with their probabilities"
        say(f"  classes: {first_few(collection.class_names, 20)}{beside}")


def _grading(found: "Collection", statistics: "Statistics") -> dict[str, Any]:
    """The facts that only graded outputs have. The means are in order, from the highest."""
    import numpy as np

    if found.scores is None or statistics.mean_scores is None:
        return {}
    names, means, costs = found.model_names, statistics.mean_scores, found.pool().costs
    known = (~np.isnan(found.scores)).sum(axis=0).tolist()
    return {
        "scale": found.scale,
        "distinct_outputs": statistics.distinct_outputs,
        "known_scores": dict(zip(names, known, strict=True)),
        "mean_scores": {names[k]: means[k] for k in np.argsort(-means, stable=True) if known[k]},
        "mean_costs": None if costs is None else dict(zip(names, costs.tolist(), strict=True)),
    }


def _in_words(found: "Collection", grading: dict[str, Any]) -> list[str]:
    size, known = found.predictions.size, grading["known_scores"]
    lines = [
        f"Of {size:,} outputs, {grading['distinct_outputs']:,} are distinct within their item, "
        f"and {sum(known.values()):,} have a known score."
    ]
    if leaders := list(grading["mean_scores"].items())[:_LEADERS]:
        lines.append("The highest means of the known scores:")
        lines += [
            f"  {name}: {mean:.4g}, on {known[name]:,} of the items" for name, mean in leaders
        ]
    if costs := grading["mean_costs"]:
        low, high = min(costs, key=costs.get), max(costs, key=costs.get)
        lines.append(f"Mean costs go from {costs[low]:.3g} ({low}) to {costs[high]:.3g} ({high}).")
    return lines


def _outputs(collection: "Collection") -> str:
    if collection.is_graded:
        return "graded"
    if collection.is_numeric:
        return "numbers"
    return "classes" if collection.probabilities is None else "probabilities"


def _agreement(found: "Collection", statistics: "Statistics", hints: "Hints") -> str:
    count = statistics.disagreeing_items
    by_scores = hints.needs_probabilities and found.probabilities is not None
    if not count and not by_scores:
        return "No two models disagree on any item, so there is nothing to choose."
    items = f"{count:,} items ({count / found.num_items:.1%})"
    if by_scores:
        return f"The models' classes differ on {items}, but {hints.metric} judges their scores."
    if statistics.kappa is None:
        return f"The models' numbers differ on {items}."
    # An item on which all agree still counts in a ratio such as F1.
    telling = ", and only those can tell them apart" if hints.metric in (None, "accuracy") else ""
    return f"The models disagree on {items}{telling}. Fleiss' κ is {statistics.kappa:.3f}."
