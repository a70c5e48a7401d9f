"""What a model says about a batch, in its own classes, and how that joins the others'."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.tables.table import as_text, caseless, renamed

_PLACEHOLDER = re.compile(r"label_\d+", re.IGNORECASE)


class Output(NamedTuple):
    """One model's answers for n inputs, in its own c classes."""

    classes: np.ndarray  # [c] The names.
    probabilities: np.ndarray  # [n, c]
    chosen: np.ndarray  # [n] Indices into the classes.
    has_all_classes: bool = True  # False if they are only those predicted in this batch.

    def names(self, renames: Mapping[str, str]) -> list[str]:
        return renamed(self.classes.tolist(), renames)

    @classmethod
    def of(cls, classes: Sequence[Any], probabilities: Any) -> Self:
        """Checks the probabilities, and numbers a name that recurs, as "crane" does in ImageNet."""
        probabilities = np.asarray(probabilities, np.float32)
        seen, names = Counter[str](), []
        for name in map(as_text, classes):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        if probabilities.shape[1:] != (len(names),):
            raise InputError(f"it gives the shape {probabilities.shape} for {len(names)} classes.")
        if not ((probabilities >= 0) & (probabilities <= 1.001)).all():
            raise InputError("its probabilities are not between 0 and 1. Apply a softmax.")
        return cls(np.array(names), probabilities, probabilities.argmax(axis=1))


def call(model: Any, batch: Any, classes: Sequence[str]) -> Output:
    """Runs an estimator, or a function that gives labels, `{class: probability}`s or an array."""
    if hasattr(model, "classes_"):
        chosen = (np.asarray(model.predict(batch))[:, None] == model.classes_).argmax(axis=1)
        one_hot = np.eye(len(model.classes_))[chosen]
        shares = model.predict_proba(batch) if hasattr(model, "predict_proba") else one_hot
        # An SVM's prediction is not always its most probable class.
        return Output.of(model.classes_, shares)._replace(chosen=chosen)
    said = list(getattr(model, "predict", model)(batch))
    if isinstance(said[0], Mapping):
        names = list(dict.fromkeys(name for row in said for name in row))
        return Output.of(names, [[row.get(name, 0) for name in names] for row in said])
    if np.ndim(said[0]):
        if not classes:
            raise InputError("it gives probabilities, so classes must name their columns.")
        return Output.of(classes, said)
    labels, chosen = np.unique([as_text(label) for label in said], return_inverse=True)
    one_hot = np.eye(len(labels), dtype=np.float32)[chosen]
    return Output(labels, one_hot, chosen, has_all_classes=False)


def common_classes(names: Sequence[str]) -> list[str]:
    """Takes one model's classes for all models, but refuses placeholders such as LABEL_0."""
    if placeholders := [name for name in names if _PLACEHOLDER.fullmatch(name)]:
        raise InputError(f"what do {first_few(placeholders)} mean? Say so in a --class-map.")
    return list(dict.fromkeys(names))


def places(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Returns each name's index among the classes. Without an exact match, case may differ."""
    folded = Counter(map(caseless, classes))
    place_of = {caseless(c): i for i, c in enumerate(classes) if folded[caseless(c)] == 1}
    place_of |= {name: place for place, name in enumerate(classes)}
    found = [place_of.get(name, place_of.get(caseless(name))) for name in names]
    if strays := [name for name, place in zip(names, found, strict=True) if place is None]:
        raise InputError(
            f"it has {first_few(list(dict.fromkeys(strays)))}, and the classes are "
            f"{first_few(classes)}. Rename them in a --class-map, or list all in --classes."
        )
    return np.array(found, int)
