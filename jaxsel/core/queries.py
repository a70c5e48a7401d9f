"""What can be asked about a pool, and the number that each such query has."""

import dataclasses
from collections.abc import Iterable

import numpy as np


@dataclasses.dataclass(frozen=True)
class Queries:
    """A query shows an item, and perhaps some models' outputs on it: none to label, one to grade.

    A query's number is its place in an array [N] or [N, K], so it changes when the pool does.
    Where several models gave one output, the query of the first stands for all of them.
    """

    num_items: int
    num_models: int
    outputs_shown: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.num_items, *[self.num_models] * self.outputs_shown)

    @property
    def per_item(self) -> int:
        return self.num_models**self.outputs_shown

    @property
    def size(self) -> int:
        return self.num_items * self.per_item

    def number(self, row: int, models: Iterable[int]) -> int:
        return int(np.ravel_multi_index((row, *models), self.shape))

    def split(self, query: int) -> tuple[int, list[int]]:
        """The row of the item, and the models whose outputs are shown."""
        row, *models = map(int, np.unravel_index(query, self.shape))
        return row, models

    def of_items(self, rows: np.ndarray) -> np.ndarray:
        """[n] or [n, K] The numbers of all queries about these items."""
        numbers = rows[:, None] * self.per_item + np.arange(self.per_item)
        return numbers.reshape(len(rows), *self.shape[1:])

    def mask(self, queries: Iterable[int]) -> np.ndarray:
        """[size] Whether each query is one of these."""
        chosen = np.zeros(self.size, bool)
        chosen[list(queries)] = True
        return chosen


def output_queries(firsts: np.ndarray) -> np.ndarray:
    """[N, K] The query that shows each output, from the first model [N, K] that gave the same."""
    return np.take_along_axis(np.arange(firsts.size).reshape(firsts.shape), firsts, axis=1)
