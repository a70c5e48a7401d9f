"""Joining new models or items to a selection's pool. Together they must fill a whole table."""

import dataclasses
import itertools
from collections.abc import Container, Mapping

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns.ids import rows_of
from jaxsel.kinds.classes.reader import Classes


def fitted(old: Collection, given: Collection) -> tuple[Collection, list[str]]:
    """The additions in the selection's classes, without items that they cannot bring in."""
    is_new_item, notes = ~np.isin(given.ids, old.ids), []
    new_models = [model for model in given.model_names if model not in old.model_names]
    lacking = [model for model in old.model_names if model not in given.model_names]
    if given.item_ids is None and not new_models:
        raise InputError("new items need ids of their own, in a column item_id.")
    if new_models:
        rows_of(old.ids, given.ids, f"the new model {new_models[0]!r}")
    elif not is_new_item.any():
        raise InputError("it holds no new model and no new item. To replace one, drop it first.")
    if is_new_item.any() and lacking:
        ids = first_few(given.ids[is_new_item].tolist())
        if not new_models:
            raise InputError(f"the new items {ids} need the predictions of {first_few(lacking)}.")
        notes.append(f"Passed over, as the other models have no prediction for them: {ids}.")
        given = dataclasses.replace(given, item_ids=given.ids).take(np.flatnonzero(~is_new_item))
    if given.item_ids is None:
        notes.append("The new predictions have no ids, so their row numbers from 0 are used.")
    if not old.num_classes:
        return given, notes

    classes = Classes(old.class_names, may_grow=True)
    said = [given.class_names[c] for c in np.unique(given.predictions) if c != MISSING]
    if not any(map(classes.knows, said)):
        raise InputError(
            f"they predict {first_few(said)}, and the classes are "
            f"{first_few(old.class_names, 20)}. Give them the same classes with a --class-map."
        )
    meant = list(map(classes.meant_by, given.class_names))
    numbers = np.array([*map(classes.names.index, meant), MISSING], np.int32)
    if added := classes.names[old.num_classes :]:
        notes.append(f"New classes: {first_few(added, 10)}.")
    probabilities = None
    if given.probabilities is not None:
        stored = given.probabilities[np.arange(given.num_items)]
        probabilities = np.zeros((*given.predictions.shape, len(classes.names)), stored.dtype)
        np.add.at(probabilities.T, numbers[:-1], stored.T)
    renamed = dataclasses.replace(
        given,
        predictions=numbers[given.predictions].astype(old.predictions.dtype),
        labels=None if given.labels is None else numbers[given.labels],
        class_names=tuple(classes.names),
        probabilities=probabilities,
    )
    return renamed, notes


def with_details(
    given: Collection, rows: np.ndarray, shown: Mapping[str, np.ndarray]
) -> Collection:
    """The collection with these texts for some of its rows [N]."""
    details = {name: np.full(given.num_items, "", object) for name in shown}
    for name, texts in shown.items():
        details[name][rows] = texts
    return dataclasses.replace(given, details=details)


def merged(
    old: Collection, given: Collection, needs: Container[str]
) -> tuple[Collection, list[str]]:
    """New items and models come after the old ones. What both hold must be equal.

    That is their predictions, or their probabilities if the metric `needs` those.
    """
    by_probabilities = "probabilities" in needs
    ids = np.r_[old.ids, given.ids[~np.isin(given.ids, old.ids)]]
    models = tuple(dict.fromkeys([*old.model_names, *given.model_names]))
    rows = rows_of(given.ids, ids, "the pool")
    columns = np.array([models.index(model) for model in given.model_names], np.int16)
    cells, notes = np.ix_(rows, columns), []

    def table(ours: np.ndarray, theirs: np.ndarray, must_agree: bool = False) -> np.ndarray:
        whole = np.zeros((len(ids), len(models), *theirs.shape[2:]), np.result_type(ours, theirs))
        whole[cells] = theirs
        whole[: old.num_items, : old.num_models] = 0  # for classes that only the additions have
        whole[tuple(map(slice, (old.num_items, old.num_models, *ours.shape[2:])))] = ours
        for row, column in _differences(whole[cells], theirs)[:1] if must_agree else ():
            raise InputError(
                f"{given.model_names[column]!r} has another output on {given.ids[row].item()!r} "
                "than in the selection. Give it a new name, or drop it first."
            )
        return whole

    details = {name: np.full(len(ids), "", object) for name in [*old.details, *given.details]}
    for name, shown in details.items():
        shown[rows] = given.details.get(name, "")
        shown[: old.num_items] = old.details.get(name, shown[: old.num_items])
    if len(ids) > old.num_items and (unshown := [n for n in old.details if n not in given.details]):
        notes.append(f"The new items have no {first_few(unshown)} to show. --items gives them.")
    new = dataclasses.replace(
        old,
        source="simulated" if "simulated" in (old.source, given.source) else "real",
        predictions=table(
            old.predictions, given.predictions, not (old.is_graded or by_probabilities)
        ),
        model_names=models,
        class_names=given.class_names,
        item_ids=ids,
        details=details,
        probabilities=None,
        reading=given.reading,
    )
    if old.probabilities is not None and given.probabilities is not None:
        both = table(
            np.asarray(old.probabilities), np.asarray(given.probabilities), by_probabilities
        )
        new = dataclasses.replace(new, probabilities=both)
    elif old.probabilities is not None:
        notes.append("The probabilities are left out from now on, as the additions have none.")
    if not old.is_graded:
        return new, notes

    for what in ("outputs", "costs"):
        if getattr(old, what) is not None and getattr(given, what) is None:
            raise InputError(f"the selection has each model's {what}, and the additions have none.")
    assert given.scores is not None
    texts, costs = None, None
    if old.outputs is not None and given.outputs is not None:
        texts = table(old.outputs, given.outputs.astype(object), must_agree=True)
    if old.costs is not None and given.costs is not None:
        costs = table(old.costs, given.costs)
    scores = np.full(new.predictions.shape, np.nan)
    scores[cells] = given.scores
    # An output of the additions is named by one of their models, which has another number now.
    kinds = table(old.predictions, columns[given.predictions])
    new = dataclasses.replace(new, predictions=kinds, outputs=texts, costs=costs, scores=scores)
    return dataclasses.replace(new, predictions=_shared_with_old(new, old)), notes


def _differences(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[any, 2] The rows and columns that differ. Probabilities may do so by their rounding."""
    if ours.ndim == 2:
        return np.argwhere(ours != theirs)
    return np.argwhere(~np.isclose(ours, theirs, rtol=1e-6, atol=0).all(axis=2))


def _shared_with_old(new: Collection, old: Collection) -> np.ndarray:
    """On an old item, a new model's output is an earlier one if its text and its score allow it."""
    assert new.scores is not None and old.scores is not None
    kinds, grades = new.predictions.copy(), new.scores.copy()
    grades[: old.num_items, : old.num_models] = old.scores  # of an output, in its first cell
    for row, column in itertools.product(
        range(old.num_items), range(old.num_models, new.num_models)
    ):
        kinds[row, column], own = column, grades[row, column]
        if new.outputs is None:
            continue
        for first in kinds[row, :column][new.outputs[row, :column] == new.outputs[row, column]]:
            if _may_share(grades[row, first], own, new.reading.has_contexts):
                kinds[row, column], grades[row, first] = first, np.fmax(grades[row, first], own)
                break
    return kinds


def _may_share(one: float, other: float, has_contexts: bool) -> bool:
    """Whether equal outputs with these scores are one. A score given in one context stays there."""
    if np.isnan(one) != np.isnan(other):
        return not has_contexts
    return bool(np.isnan(one) or one == other)
