"""What is odd about a collection's models, as seen before any label is paid for."""

import dataclasses
from collections import defaultdict

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING, distinct_rows
from jaxsel.data.statistics import majority_vote
from jaxsel.errors import first_few

_SAMPLED_ITEMS = 20_000
_MAX_CLASSES = 3000
_NOTICEABLE = 0.1


@dataclasses.dataclass(frozen=True)
class Oddities:
    duplicates: list[list[str]]
    constant: list[str]
    missing: dict[str, int]  # items without a prediction
    mismapped: dict[str, dict[str, str]]  # a class map under which a model joins the others

    def warnings(self) -> list[str]:
        found = [f"{first_few(names, 10)} predict exactly the same." for names in self.duplicates]
        found += [f"{name!r} predicts the same class for every item." for name in self.constant]
        found += [
            f"{name!r} has no prediction for {count:,} of the items, and counts as wrong on them."
            for name, count in self.missing.items()
        ]
        for name, renames in self.mismapped.items():
            pairs = ", ".join(f"{old} → {new}" for old, new in list(renames.items())[:4])
            found.append(
                f"{name!r} is probably mis-mapped: it would agree with the others under "
                f"{pairs}{', …' * (len(renames) > 4)}. A --class-map mends that."
            )
        return found


def diagnose(collection: Collection) -> Oddities:
    columns = dict(zip(collection.model_names, collection.predictions.T, strict=True))
    twins = defaultdict(list)
    for name, number in zip(columns, distinct_rows(collection.predictions.T)[1], strict=True):
        twins[number].append(name)
    missing = (collection.predictions == MISSING).sum(axis=0).tolist()
    is_constant = (collection.predictions == collection.predictions[0]).all(axis=0)
    return Oddities(
        duplicates=sorted(sorted(names) for names in twins.values() if len(names) > 1),
        constant=[n for n, same in zip(columns, is_constant, strict=True) if same]
        if collection.num_items > 1
        else [],
        missing={name: count for name, count in zip(columns, missing, strict=True) if count},
        mismapped=_mismapped(collection),
    )


def _mismapped(collection: Collection) -> dict[str, dict[str, str]]:
    """Models that trail in agreeing with the majority, and catch up if their classes swap names."""
    from scipy.optimize import linear_sum_assignment

    size, names = collection.num_classes, collection.class_names
    stride = 1 + collection.num_items // _SAMPLED_ITEMS
    sample = collection.take(np.arange(0, collection.num_items, stride))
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
