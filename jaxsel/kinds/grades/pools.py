"""Graded outputs as a pool: its settings, its true grades, and outputs that are added to it."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from jaxsel.core.settings import Vocabulary
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError
from jaxsel.formats.build.graded import read_scale
from jaxsel.formats.hints import Hints
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.kind import Addition


def settings(collection: Collection) -> dict[str, Any]:
    pool = collection.pool()
    return {
        "scale": list(collection.scale or ()),
        "num_outputs": int(pool.is_first.sum()),
        "has_texts": collection.outputs is not None,
        "grade_costs": None if pool.costs is None else pool.costs.tolist(),
        "repeats": collection.repeats,
    }


def truth(collection: Collection, items: np.ndarray) -> np.ndarray:
    assert collection.scale and collection.scores is not None
    if unknown := int(np.isnan(collection.scores).sum()):
        raise InputError(
            f"{collection.title} lacks scores for {unknown:,} of its {collection.scores.size:,} "
            "outputs, and a simulation needs them all."
        )
    return MeanGrade(scale=collection.scale).scaled(collection.scores[items])


def hints(given: Hints, vocabulary: Vocabulary) -> Hints:
    return dataclasses.replace(given, grade=read_scale(vocabulary.settings.scale))


def conformed(addition: Addition, vocabulary: Vocabulary) -> Addition:
    old, given = addition.old, addition.given
    if given.scale != old.scale:
        raise InputError("the selection holds graded outputs, and these are on another scale.")
    for what in ("outputs", "costs"):
        if getattr(old, what) is not None and getattr(given, what) is None:
            raise InputError(f"the selection has each model's {what}, and the additions have none.")
    is_on_old_items = np.isin(given.ids, old.ids).all()
    if given.repeats != old.repeats and (old.repeats > 1 or not is_on_old_items):
        raise InputError(
            f"the additions have {given.repeats} rows for each item and model, and the selection "
            f"has {old.repeats}. Give them equally many repeats."
        )
    if given.reading.has_contexts or _differ_in_texts(old, given):
        old = dataclasses.replace(old, reading=dataclasses.replace(old.reading, has_contexts=True))
    return addition._replace(old=old)


def merged(new: Collection, addition: Addition, grades: np.ndarray) -> Collection:
    """Finds the first model with each output, now that the added models have other numbers."""
    old, firsts = addition.old, new.predictions.copy()
    columns = np.array(list(map(new.model_names.index, addition.given.model_names)))
    firsts[old.num_items :] = columns[firsts[old.num_items :]]
    old = dataclasses.replace(old, scores=grades.reshape(old.predictions.shape))
    new = dataclasses.replace(new, predictions=firsts)
    return dataclasses.replace(new, predictions=_shared_with_old(new, old))


def _differ_in_texts(old: Collection, given: Collection) -> bool:
    """Whether graded outputs on one item come with other texts than the selection has for it."""
    _, ours, theirs = np.intersect1d(old.ids, given.ids, return_indices=True)
    shared = old.details.keys() & given.details.keys()
    return any((old.details[name][ours] != given.details[name][theirs]).any() for name in shared)


def _shared_with_old(new: Collection, old: Collection) -> np.ndarray:
    """On an old item, a new model's output is an earlier one if its text and its score allow it."""
    assert new.scores is not None and old.scores is not None
    firsts, grades = new.predictions.copy(), new.scores.copy()
    grades[: old.num_items, : old.num_models] = old.scores  # of an output, in its first cell
    for row, column in itertools.product(
        range(old.num_items), range(old.num_models, new.num_models)
    ):
        firsts[row, column], own = column, grades[row, column]
        if new.outputs is None:
            continue
        for first in firsts[row, :column][new.outputs[row, :column] == new.outputs[row, column]]:
            if _may_share(grades[row, first], own, new.reading.has_contexts):
                firsts[row, column], grades[row, first] = first, np.fmax(grades[row, first], own)
                break
    return firsts


def _may_share(one: float, other: float, has_contexts: bool) -> bool:
    """Whether equal outputs with these scores are one. A score given in one context stays there."""
    if np.isnan(one) != np.isnan(other):
        return not has_contexts
    return bool(np.isnan(one) or one == other)
