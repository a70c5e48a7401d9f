"""What is odd about a collection's models, as seen before any label is paid for."""

import dataclasses
from collections import defaultdict

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.pool import distinct_rows, has_label
from jaxsel.errors import first_few

SAMPLED_ITEMS = 20_000
TELLING_LABELS = 30
_COMPARED_ROWS = 200
NO_DIFFERENCE = "No two models disagree on any item, so there is nothing to choose."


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
                "scale, as in --grade 1:5. To score it against references, add --metric wer, chrf "
                "or token_f1."
            )
        found += [
            f"The numbers of {name!r} are far from the other models'. If it is in other units, "
            "convert it. If it is no model, name it with --ignore or --id."
            for name in self.far_off
        ]
        return [*found, self.imbalance] if self.imbalance else found


def oddities_of_labels(collection: Collection, metric: type[Metric]) -> Oddities:
    """Those that any models can have whose predictions are compared with true labels."""
    names, predictions = collection.model_names, collection.predictions
    is_constant = (predictions == predictions[0]).all(axis=0) & (collection.num_items > 1)
    outputs = predictions.T
    if "probabilities" in metric.needs and collection.probabilities is not None:
        # Models that predict the same classes may well differ in these.
        rows = np.arange(0, len(predictions), 1 + len(predictions) // _COMPARED_ROWS)
        chances = collection.probabilities[rows].swapaxes(0, 1)
        outputs = chances.reshape(len(names), -1)
        is_constant &= (chances == chances[:, :1]).all(axis=(1, 2))
    return Oddities(
        duplicates=twins(names, outputs),
        constant=[names[model] for model in np.flatnonzero(is_constant)],
        missing={},
        mismapped={},
        flawless=flawless_models(collection),
    )


def twins(names: tuple[str, ...], outputs: np.ndarray) -> list[list[str]]:
    alike = defaultdict(list)
    for name, number in zip(names, distinct_rows(outputs)[1], strict=True):
        alike[number].append(name)
    return sorted(sorted(names) for names in alike.values() if len(names) > 1)


def flawless_models(collection: Collection) -> list[str]:
    """The models that match every known label, if there are enough labels for that to be odd."""
    if collection.labels is None or collection.has_checked_labels:
        return []
    known = has_label(collection.labels)
    if known.sum() < TELLING_LABELS:
        return []
    matches = (collection.predictions[known] == collection.labels[known, None]).all(axis=0)
    return [collection.model_names[model] for model in np.flatnonzero(matches)]


def flawless_warning(model: str) -> str:
    return (
        f"{model!r} matches every known label. If it holds the true labels and is no model, "
        "name it with --label-column or --ignore."
    )


def spaced_sample(collection: Collection) -> Collection:
    """Evenly spaced items, without the probabilities, which may be large."""
    items = np.arange(0, collection.num_items, 1 + collection.num_items // SAMPLED_ITEMS)
    return dataclasses.replace(collection, probabilities=None).take(items)
