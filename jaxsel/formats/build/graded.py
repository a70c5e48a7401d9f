"""Checks outputs, their grades and costs, and makes a graded collection of them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError
from jaxsel.formats.build.arrays import MAX_MODELS, OUTPUTS, as_array, names_in, source_in
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import find_name

GRADED_TABLES = ("scores", "outputs", "costs", "judge")
GRADED_KEYS = (*GRADED_TABLES, "scale", "model_names", "item_ids", "source")


def read_scale(given: Any) -> tuple[float, float]:
    """The lowest and the highest grade, from a pair of numbers or a text such as 1:5."""
    try:
        low, high = map(float, re.split("[:,]", given) if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"a scale is the lowest and the highest grade, such as 1:5 or (0, 1), not {given!r}."
        )
    return low, high


def holds_grades(keys: Iterable[str], hints: Hints) -> bool:
    """Whether arrays of these names are graded outputs, and not a classifier's predictions."""
    names = set(keys)
    has_scale = "scale" in names or hints.grade is not None
    is_ungraded = has_scale and not names.isdisjoint(["outputs", "judge"])
    return names.isdisjoint(OUTPUTS) and ("scores" in names or is_ungraded)


def from_graded_arrays(
    name: str,
    arrays: Mapping[str, Any],
    scale: tuple[float, float] | None = None,
    has_contexts: bool = False,
) -> Collection:
    """Checks the arrays named in `GRADED_KEYS`. Among whole `outputs`, -1 equals no other.

    With `has_contexts`, a score may rest on more than the output, and is never copied to another.
    """
    tables = {
        key: as_array(key, arrays[key]) for key in GRADED_TABLES if arrays.get(key) is not None
    }
    first, shape = next((key, table.shape) for key, table in tables.items())
    if len(shape) != 2 or 0 in shape or shape[1] > MAX_MODELS:
        raise InputError(f"{first} must have a row per item and a column per model, not {shape}.")
    for key, table in tables.items():
        if table.shape != shape:
            raise InputError(f"{key} has the shape {table.shape}, and {first} has {shape}.")
        if key != "outputs" and table.dtype.kind not in "fiub":
            raise InputError(f"{key} must be numbers, not {table.dtype}.")

    models = names_in(arrays, "model_names", shape[1])
    models = models or tuple(f"model_{index}" for index in range(shape[1]))
    item_ids = names_in(arrays, "item_ids", shape[0])
    scale = _agreed_scale(arrays.get("scale"), scale)
    scores = tables.get("scores", np.full(shape, np.nan)).astype(float)
    judge = tables["judge"].astype(float) if "judge" in tables else None
    on_scale = {"score": scores} | ({} if judge is None else {"judge's score": judge})
    for what, table in on_scale.items():
        for item, model in np.argwhere((table < scale[0]) | (table > scale[1]))[:1]:
            raise InputError(
                f"{models[model]!r} has the {what} {table[item, model]:g} on "
                f"{_item(item, item_ids)}, which is off the scale from {scale[0]:g} to "
                f"{scale[1]:g}."
            )
    outputs = tables.get("outputs")
    firsts, scores, notes = _shared(first_alike(outputs, shape), scores, has_contexts)
    return Collection(
        name=name,
        source=source_in(arrays),
        predictions=firsts,
        labels=None,
        model_names=models,
        class_names=(),
        item_ids=None if item_ids is None else np.array(item_ids),
        scale=scale,
        scores=scores,
        judge=judge,
        costs=_costs(tables["costs"], models, item_ids) if "costs" in tables else None,
        outputs=outputs if outputs is not None and outputs.dtype.kind in "UO" else None,
        default_pool_size=shape[0],
        notes=notes,
        reading=Reading(has_contexts=has_contexts),
    )


def picked_models(names: Sequence[str], hints: Hints) -> list[str]:
    """The models that --models and --ignore leave."""
    wanted = {find_name(typed, names) for typed in hints.models} if hints.models else set(names)
    wanted -= {find_name(typed, names) for typed in hints.ignore}
    if not (picked := [name for name in names if name in wanted]):
        raise InputError("no model is left. Check --models and --ignore.")
    return picked


def with_picked_models(collection: Collection, hints: Hints) -> Collection:
    names = collection.model_names
    hints.require_among(names)
    return collection.with_models(list(map(names.index, picked_models(names, hints))))


def _agreed_scale(stored: Any, asked: tuple[float, float] | None) -> tuple[float, float]:
    if stored is None and asked is None:
        raise InputError("graded outputs need their scale: an array named scale, or --grade 0:1.")
    low, high = scale = read_scale(asked if stored is None else np.asarray(stored).tolist())
    if asked not in (None, scale):
        raise InputError(f"its own scale is {low:g}:{high:g}, which differs from --grade.")
    return scale


def first_alike(outputs: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """[N, K] For each output, the first model that gave the same one on that item."""
    own = np.tile(np.arange(shape[1], dtype=np.int16), (shape[0], 1))
    if outputs is None:
        return own
    firsts = np.empty_like(own)
    for item, row in enumerate(outputs.tolist()):
        seen: dict[Any, int] = {}
        firsts[item] = [seen.setdefault(output, model) for model, output in enumerate(row)]
    return np.where(outputs == MISSING, own, firsts) if outputs.dtype.kind in "if" else firsts


def _shared(
    firsts: np.ndarray, scores: np.ndarray, has_contexts: bool
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Gives equal outputs one score. Those with different known scores are kept apart instead."""
    rows, own = np.indices(firsts.shape)
    lowest, highest = np.full((2, *scores.shape), np.nan)
    np.fmin.at(lowest, (rows, firsts), scores)
    np.fmax.at(highest, (rows, firsts), scores)
    is_split, notes = (lowest < highest)[rows, firsts], []
    if is_split.any():
        notes.append(
            f"On {is_split.any(axis=1).sum():,} items, equal outputs have different scores. Those "
            "are taken as different outputs."
        )
    if has_contexts:
        lacks_one = np.zeros(scores.shape, bool)
        np.logical_or.at(lacks_one, (rows, firsts), np.isnan(scores))
        is_split |= (lacks_one & ~np.isnan(lowest))[rows, firsts]
    return (
        np.where(is_split, own, firsts).astype(np.int16),
        np.where(is_split, scores, lowest[rows, firsts]),
        tuple(notes),
    )


def _costs(costs: np.ndarray, models: Sequence[str], item_ids: Sequence[str] | None) -> np.ndarray:
    """An unknown cost becomes the mean of that model's known ones."""
    costs = costs.astype(float)
    for item, model in np.argwhere((costs < 0) | np.isinf(costs))[:1]:
        raise InputError(
            f"{models[model]!r} costs {costs[item, model]:g} on {_item(item, item_ids)}. "
            "A cost must be a number of at least 0."
        )
    for model in np.flatnonzero(np.isnan(costs).all(axis=0))[:1]:
        raise InputError(
            f"{models[model]!r} has no cost on any item. Give all models one, or none."
        )
    return np.where(np.isnan(costs), np.nanmean(costs, axis=0), costs)


def _item(row: int, item_ids: Sequence[str] | None) -> str:
    return f"row {row}" if item_ids is None else f"the item {item_ids[row]!r}"
