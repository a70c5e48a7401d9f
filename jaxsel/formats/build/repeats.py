"""Several rows for one model on one item. Each repeat becomes a row of the pool, as in q7/2."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from jaxsel.errors import InputError
from jaxsel.formats.build.join import Join, Rows

MOST_REPEATS = 100


def repeat_ids(items: Iterable[str], repeats: int) -> list[str]:
    """The id of each row. One item's repeats come together."""
    if repeats == 1:
        return list(items)
    return [f"{item}/{number}" for item in items for number in range(1, repeats + 1)]


def with_repeats_apart(join: Join, parts: Sequence[Rows]) -> tuple[Join, int]:
    """The join of these parts with a row for each repeat, and how many each item has.

    Rows that never contradict each other say one thing twice, and are no repeats.
    """
    differ = any(join.table(field, gap=np.nan).clash for field in join.fields)
    if not differ and all(part.repeats is None for part in parts):
        return join, 1
    counters = defaultdict[tuple, itertools.count](lambda: itertools.count(1))
    ids, most = [], 1
    for part in parts:
        cells = zip(part.items, part.models, strict=True)
        counted = [next(counters[item, model, *part.fields]) for item, model in cells]
        numbers = counted if part.repeats is None else part.repeats.tolist()
        ids.append([f"{item}/{number}" for item, number in zip(part.items, numbers, strict=True)])
        if (most := max([most, *numbers])) > MOST_REPEATS:
            row = numbers.index(most)
            raise InputError(
                f"{part.models[row]!r} has {most:,} rows for the item {part.items[row]!r}, and the "
                f"limit is {MOST_REPEATS} repeats. Is that the column of ids? Name it with --id."
            )
    if most == 1:
        return join, 1
    every_row = Rows(items=np.array(repeat_ids(join.items, most), object))
    apart = (
        dataclasses.replace(part, items=np.array(own, object))
        for part, own in zip(parts, ids, strict=True)
    )
    return Join([every_row, *apart]), most


def outputs_in_turn(outputs: np.ndarray, repeats: int) -> np.ndarray:
    """[N, K] Where a model has too few outputs on an item, those that it has come again."""
    by_item = outputs.reshape(-1, repeats, outputs.shape[1])
    counts = (by_item == by_item).sum(axis=1, keepdims=True).clip(min=1)  # NaN differs from itself
    again = np.take_along_axis(by_item, np.arange(repeats)[:, None] % counts, axis=1)
    return np.where(by_item == by_item, by_item, again).reshape(outputs.shape)
