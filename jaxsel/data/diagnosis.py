"""What is odd about a collection's models, as seen before any label is paid for."""

import dataclasses
import re
import shlex
from collections import defaultdict

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING, distinct_rows, has_label
from jaxsel.data.statistics import majority_vote
from jaxsel.errors import first_few

_SAMPLED_ITEMS = 20_000
_MAX_CLASSES = 3000
_NOTICEABLE = 0.1
_MANY_CLASSES = 20
_COMPARED_MODELS = 50
_TELLING_LABELS = 30
_DOMINANT_SHARE = 0.8
_FAR_OFF = 5
_BY_PROBABILITIES = ("roc_auc", "log_loss")
_COMPARED_ROWS = 200


@dataclasses.dataclass(frozen=True)
class Oddities:
    duplicates: list[list[str]]
    constant: list[str]
    missing: dict[str, int]  # items without a prediction
    mismapped: dict[str, dict[str, str]]  # a class map under which a model joins the others
    unlike_classes: str | None = None  # why the predictions may be quantities or free text
    flawless: list[str] = dataclasses.field(default_factory=list)  # may be the true labels
    far_off: list[str] = dataclasses.field(default_factory=list)  # from the other models' numbers
    imbalance: str | None = None  # why accuracy would mislead, and what to choose by instead

    def warnings(self) -> list[str]:
        found = [f"{first_few(names, 10)} predict exactly the same." for names in self.duplicates]
        found += [f"{name!r} predicts the same for every item." for name in self.constant]
        found += [
            f"{name!r} has no prediction for {count:,} of the items, and counts as wrong on them."
            for name, count in self.missing.items()
        ]
        for name, renames in self.mismapped.items():
            pairs = ", ".join(f"{old} → {new}" for old, new in list(renames.items())[:4])
            more = ", …" if len(renames) > 4 else ""
            found.append(
                f"{name!r} is probably mis-mapped: it would agree with the others under "
                f"{pairs}{more}. A --class-map mends that."
            )
        found += map(flawless_warning, self.flawless)
        if self.unlike_classes:
            found.append(
                f"This may be no classification: {self.unlike_classes}. Only an exact match counts "
                "as right, so for quantities or free text the verdict may not be what you want. "
                "For quantities, add --metric mae or --metric rmse. To grade free text, add its "
                "scale, as in --grade 1:5."
            )
        found += [
            f"The numbers of {name!r} are far from the other models'. If it is in other units, "
            "convert it. If it is no model, name it with --ignore or --id."
            for name in self.far_off
        ]
        return [*found, self.imbalance] if self.imbalance else found


def diagnose(collection: Collection, metric: str = "accuracy") -> Oddities:
    """Looks at the predictions and known labels, for a choice by the metric of this name."""
    names, predictions = collection.model_names, collection.predictions
    if collection.is_graded:
        return Oddities(_twins(names, predictions.T), constant=[], missing={}, mismapped={})
    is_constant = (predictions == predictions[0]).all(axis=0) & (collection.num_items > 1)
    outputs = predictions.T
    if metric in _BY_PROBABILITIES and collection.probabilities is not None:
        # Models that predict the same classes may well differ in these.
        rows = np.arange(0, len(predictions), 1 + len(predictions) // _COMPARED_ROWS)
        chances = collection.probabilities[rows].swapaxes(0, 1)
        outputs = chances.reshape(len(names), -1)
        is_constant &= (chances == chances[:, :1]).all(axis=(1, 2))
    found = Oddities(
        duplicates=_twins(names, outputs),
        constant=[names[model] for model in np.flatnonzero(is_constant)],
        missing={},
        mismapped={},
        flawless=flawless_models(collection),
    )
    if collection.is_numeric:
        return dataclasses.replace(found, far_off=_far_off(collection))
    missing = (predictions == MISSING).sum(axis=0).tolist()
    return dataclasses.replace(
        found,
        missing={name: count for name, count in zip(names, missing, strict=True) if count},
        mismapped=_mismapped(collection),
        unlike_classes=_unlike_classes(collection),
        imbalance=_imbalance(collection) if metric == "accuracy" else None,
    )


def _twins(names: tuple[str, ...], outputs: np.ndarray) -> list[list[str]]:
    twins = defaultdict(list)
    for name, number in zip(names, distinct_rows(outputs)[1], strict=True):
        twins[number].append(name)
    return sorted(sorted(names) for names in twins.values() if len(names) > 1)


def flawless_models(collection: Collection) -> list[str]:
    """The models that match every known label, if there are enough labels for that to be odd."""
    if collection.labels is None or collection.has_checked_labels:
        return []
    known = has_label(collection.labels)
    if known.sum() < _TELLING_LABELS:
        return []
    matches = (collection.predictions[known] == collection.labels[known, None]).all(axis=0)
    return [collection.model_names[model] for model in np.flatnonzero(matches)]


def flawless_warning(model: str) -> str:
    return (
        f"{model!r} matches every known label. If it holds the true labels and is no model, "
        "name it with --label-column or --ignore."
    )


def _imbalance(collection: Collection) -> str | None:
    """The warning that one class is so common that accuracy says little, if it is."""
    sample = _sample(collection)
    if sample.num_items < _TELLING_LABELS or sample.num_classes < 2:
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


def _far_off(collection: Collection) -> list[str]:
    """The models whose numbers look like a feature, an id or other units."""
    predictions = _sample(collection).predictions
    if collection.num_models < 3 or collection.num_items < _TELLING_LABELS:
        return []
    middle = np.median(predictions, axis=1)
    gaps = np.median(np.abs(predictions - middle[:, None]), axis=0)
    spread = np.abs(middle - np.median(middle)).mean()  # about the gap of a constant model
    is_far = gaps > max(_FAR_OFF * np.median(gaps), 1.5 * spread)
    return [collection.model_names[model] for model in np.flatnonzero(is_far)]


def _sample(collection: Collection) -> Collection:
    """Evenly spaced items, without the probabilities, which may be large."""
    items = np.arange(0, collection.num_items, 1 + collection.num_items // _SAMPLED_ITEMS)
    return dataclasses.replace(collection, probabilities=None).take(items)


def _unlike_classes(collection: Collection) -> str | None:
    """The reason to think that the models predict quantities or free text, if there is one."""
    stride = 1 + collection.num_items // _SAMPLED_ITEMS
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


def _mismapped(collection: Collection) -> dict[str, dict[str, str]]:
    """Models that trail in agreeing with the majority, and catch up if their classes swap names."""
    from scipy.optimize import linear_sum_assignment

    size, names = collection.num_classes, collection.class_names
    sample = _sample(collection)
    if size > _MAX_CLASSES or sample.num_items < 5 * size or sample.num_models < 3:
        return {}
    majority = majority_vote(sample.pool())
    agreement = (sample.predictions == majority[:, None]).mean(axis=0)
    usual, found = np.median(agreement), {}
    for model in np.flatnonzero(agreement < usual - _NOTICEABLE):
        confusion = np.zeros((size + 1, size))
        np.add.at(confusion, (sample.predictions[:, model], majority), 1 / sample.num_items)
        old, new = linear_sum_assignment(confusion[:size], maximize=True)
        if confusion[old, new].sum() > max(agreement[model] + _NOTICEABLE, 0.75 * usual):
            found[collection.model_names[model]] = {
                names[a]: names[b]
                for a, b in zip(old, new, strict=True)
                if a != b and confusion[a, b]
            }
    return found
