"""Several rows for one model on one item. Each repeat becomes a row of the pool, as in q7/2."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.errors import InputError
from jaxsel.formats.build.join import Join, Rows

MOST_REPEATS = 100


class Cell(NamedTuple):
    item: str
    model: str


class Repeats(NamedTuple):
    join: Join  # with a row for each repeat
    times: int  # how many each item has
    notes: list[str]


def repeat_ids(items: Iterable[str], repeats: int) -> list[str]:
    """The id of each row. One item's repeats come together."""
    if repeats == 1:
        return list(items)
    return [f"{item}/{number}" for item in items for number in range(1, repeats + 1)]


def with_repeats_apart(join: Join, parts: Sequence[Rows]) -> Repeats:
    """Joins these parts again, with a row for each repeat.

    Rows that never contradict each other say one thing twice, and are no repeats.
    """
    differ = any(join.table(field, gap=np.nan).clash for field in join.fields)
    if not differ and all(part.repeats is None for part in parts):
        return Repeats(join, 1, [])
    keys = _keys(parts)
    of_cell = defaultdict[Cell, set[float]](set)
    for cell, key in itertools.chain(*keys):
        of_cell[cell].add(key)
    item, model = fullest = max(of_cell, key=lambda cell: len(of_cell[cell]))
    most = len(of_cell[fullest])
    if most > MOST_REPEATS:
        raise InputError(
            f"{model!r} has {most:,} rows for the item {item!r}, and the limit is {MOST_REPEATS} "
            "repeats. Is that the column of ids? Name it with --id."
        )
    if most == 1:
        return Repeats(join, 1, [])
    # Whatever the source counts from, each cell's repeats are numbered from 1.
    in_order = {cell: sorted(own) for cell, own in of_cell.items()}
    apart = [Rows(items=np.array(repeat_ids(join.items, most), object))]
    for part, own in zip(parts, keys, strict=True):
        ids = [f"{cell.item}/{in_order[cell].index(key) + 1}" for cell, key in own]
        apart.append(dataclasses.replace(part, items=np.array(ids, object)))
    notes = [
        f"{model!r} has {most} rows for the item {item!r}. Such rows are read as repeats, so a "
        "verdict is about the expected grade."
    ]
    if num_fewer := sum(len(own) < most for own in of_cell.values()):
        notes.append(
            f"For {num_fewer:,} of the {len(of_cell):,} pairs of a model and an item there are "
            "fewer rows, and the missing repeats have no known grade. If a row was repeated by "
            "mistake, delete it."
        )
    return Repeats(Join(apart), most, notes)


def _keys(parts: Sequence[Rows]) -> list[list[tuple[Cell, float]]]:
    """For each row of each part, its cell and what tells it from the cell's other repeats."""
    # Outputs and their grades may be in two files, and then each file's rows are counted apart.
    counters = defaultdict[tuple, itertools.count](lambda: itertools.count(1))
    keys = []
    for part in parts:
        cells = list(map(Cell, part.items, part.models))
        counted = [next(counters[cell, *part.fields]) for cell in cells]
        numbers = counted if part.repeats is None else part.repeats.tolist()
        keys.append(list(zip(cells, numbers, strict=True)))
    return keys


def outputs_in_turn(outputs: np.ndarray, repeats: int) -> np.ndarray:
    """[N, K] Where a model has too few outputs on an item, those that it has come again."""
    by_item = outputs.reshape(-1, repeats, outputs.shape[1])
    counts = (by_item == by_item).sum(axis=1, keepdims=True).clip(min=1)  # NaN differs from itself
    again = np.take_along_axis(by_item, np.arange(repeats)[:, None] % counts, axis=1)
    return np.where(by_item == by_item, by_item, again).reshape(outputs.shape)
