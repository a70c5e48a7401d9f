"""How far classifiers agree, and what is odd about their classes."""

import dataclasses
import re
import shlex
from typing import Any

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING, has_label
from jaxsel.data.statistics import Statistics, fleiss_kappa, majority_vote
from jaxsel.errors import first_few
from jaxsel.kinds.shared.oddities import (
    NO_DIFFERENCE,
    SAMPLED_ITEMS,
    TELLING_LABELS,
    Oddities,
    oddities_of_labels,
    spaced_sample,
)

_MAX_CLASSES = 3000
_NOTICEABLE = 0.1
_MANY_CLASSES = 20
_COMPARED_MODELS = 50
_DOMINANT_SHARE = 0.8


def describe(collection: Collection) -> Statistics:
    pool, labels = collection.pool(), collection.labels
    accuracies = majority_accuracy = None
    if labels is not None and (known := labels != MISSING).any():
        accuracies = (pool.predictions == labels[:, None])[known].mean(axis=0)
        majority_accuracy = float((majority_vote(pool) == labels)[known].mean())
    return Statistics(
        disagreeing_items=int(pool.disagreeing.sum()),
        kappa=fleiss_kappa(pool),
        accuracies=accuracies,
        majority_accuracy=majority_accuracy,
    )


def diagnose(collection: Collection, metric: type[Metric]) -> Oddities:
    names, missing = (
        collection.model_names,
        (collection.predictions == MISSING).sum(axis=0).tolist(),
    )
    return dataclasses.replace(
        oddities_of_labels(collection, metric),
        missing={name: count for name, count in zip(names, missing, strict=True) if count},
        mismapped=mismapped(collection),
        unlike_classes=_unlike_classes(collection),
        imbalance=_imbalance(collection) if metric.name == "accuracy" else None,
    )


def introduce(collection: Collection) -> str:
    beside = "" if collection.probabilities is None else ", with their probabilities"
    return f"classes: {first_few(collection.class_names, 20)}{beside}"


def explain(
    collection: Collection, found: Statistics, metric: type[Metric]
) -> tuple[dict[str, Any], list[str]]:
    count, has_scores = found.disagreeing_items, collection.probabilities is not None
    facts = {"outputs": "probabilities" if has_scores else "classes"}
    items = f"{count:,} items ({count / collection.num_items:.1%})"
    if has_scores and "probabilities" in metric.needs:
        return facts, [
            f"The models' classes differ on {items}, but {metric.name} compares their scores."
        ]
    # An item on which all agree still counts in a ratio such as F1.
    telling = ", and only those can tell them apart" if metric.name == "accuracy" else ""
    agreement = f"The models disagree on {items}{telling}. Fleiss' κ is {found.kappa:.3f}."
    return facts, [agreement if count else NO_DIFFERENCE]


def _imbalance(collection: Collection) -> str | None:
    """The warning that one class is so common that accuracy says little, if it is."""
    sample = spaced_sample(collection)
    if sample.num_items < TELLING_LABELS or sample.num_classes < 2:
        return None
    answers, basis = sample.predictions, "models' votes"
    # A few labels are often those of doubtful items, which say little about the rest.
    if sample.labels is not None and has_label(sample.labels).mean() > 0.5:
        answers, basis = sample.labels[has_label(sample.labels), None], "labels"
    counts = np.bincount(answers[answers != MISSING], minlength=sample.num_classes)
    # The middle model's share withstands those that were trained on reweighted classes, and a
    # constant model says nothing of the items.
    shares = (answers == counts.argmax()).mean(axis=0)
    is_varied = (answers != answers[0]).any(axis=0)
    names, share = sample.class_names, np.median(shares[is_varied] if is_varied.any() else shares)
    if share < _DOMINANT_SHARE:
        return None
    percent = f"{share:.0%}" if share < 0.99 else f"{share:.1%}"
    better = "--metric macro_f1 or --metric balanced_accuracy"
    if len(names) == 2:
        other = "balanced_accuracy" if collection.probabilities is None else "roc_auc"
        better = (
            f"--metric f1 --positive {shlex.quote(names[counts.argmin()])}, or --metric {other}"
        )
    return (
        f"The classes are unbalanced: by the {basis}, "
        f"always answering {names[counts.argmax()]!r} would score about {percent}. "
        f"Accuracy can then favour a model that misses the rare items. Consider {better}."
    )


def _unlike_classes(collection: Collection) -> str | None:
    """The reason to think that the models predict quantities or free text, if there is one."""
    stride = 1 + collection.num_items // SAMPLED_ITEMS
    sample = collection.predictions[::stride, :_COMPARED_MODELS]
    used = np.setdiff1d(sample, [MISSING])
    names = [collection.class_names[index] for index in used]
    if len(used) < _MANY_CLASSES:
        return None
    if 2 * len(used) > len(sample):
        return f"there are {collection.num_classes:,} classes on {collection.num_items:,} items"
    if not all(re.fullmatch(r"-?\d{1,15}", name) for name in names):
        return None

    # Models that miss a quantity land near one another, and models that miss a class do not.
    values = np.full(collection.num_classes + 1, np.nan)  # MISSING is the last.
    values[used] = [float(name) for name in names]
    numbers = values[sample]
    gaps = np.abs(np.diff(numbers, axis=1))
    misses = gaps[gaps > 0]
    if 2 * len(misses) > gaps.size and np.median(misses) < 0.6 * np.nanstd(numbers):
        return "the models seldom predict the same number, but often nearby ones"
    return None


def mismapped(collection: Collection) -> dict[str, dict[str, str]]:
    """Models that trail in agreeing with the majority, and catch up if their classes swap names."""
    size, names = collection.num_classes, collection.class_names
    sample = spaced_sample(collection)
    if size > _MAX_CLASSES or sample.num_items < 5 * size or sample.num_models < 3:
        return {}
    majority = majority_vote(sample.pool())
    agreement = (sample.predictions == majority[:, None]).mean(axis=0)
    usual, found = np.median(agreement), {}
    for model in np.flatnonzero(agreement < usual - _NOTICEABLE):
        confusion = np.zeros((size + 1, size))
        np.add.at(confusion, (sample.predictions[:, model], majority), 1 / sample.num_items)
        needed = max(agreement[model] + _NOTICEABLE, 0.75 * usual)
        if confusion[:size].max(axis=1).sum() <= needed:  # no renaming could do it
            continue
        from scipy.optimize import linear_sum_assignment  # which is slow to import

        old, new = linear_sum_assignment(confusion[:size], maximize=True)
        if confusion[old, new].sum() > needed:
            found[collection.model_names[model]] = {
                names[a]: names[b]
                for a, b in zip(old, new, strict=True)
                if a != b and confusion[a, b]
            }
    return found
