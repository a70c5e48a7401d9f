"""The grades so far, as every strategy on graded outputs keeps them: a cell per item and model."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING, Pool
from jaxsel.forecasters.sums import sum_of


class Layout(NamedTuple):
    """Which cells hold the same output. Where none do, the methods cost nothing."""

    places: Array  # [N, 1] each item's place in the order that all models take
    models: Array  # [K] their numbers
    first: Array | None  # [N, K] the first model with the same output
    sharers: Array | float  # [N, K] how many models gave that output

    @classmethod
    def of(cls, pool: Pool) -> Self:
        num_items, num_models = pool.predictions.shape
        places, models = np.arange(num_items, dtype=np.float32)[:, None], np.arange(num_models)
        if not pool.shares_outputs:
            return cls(places, models, None, np.float32(1))
        return cls(
            places, models, pool.predictions.astype(np.int32), pool.sharers.astype(np.float32)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.places.size, self.models.size

    def spread(self, values: jax.Array) -> jax.Array:
        """[N, K] Copies each output's value, from its first cell to the others."""
        return values if self.first is None else jnp.take_along_axis(values, self.first, axis=1)

    def summed(self, values: jax.Array) -> jax.Array:
        """[N, K] In each cell, the sum over all cells with its output."""
        if self.first is None:
            return values
        rows = jnp.arange(len(values))

        # One model at a time, as an accelerator adds the terms of a whole scatter in any order.
        def add_model(
            sums: jax.Array, model: tuple[jax.Array, jax.Array]
        ) -> tuple[jax.Array, None]:
            first, column = model
            return sums.at[rows, first].add(column, unique_indices=True), None

        zeros = jnp.zeros_like(values)
        return self.spread(jax.lax.scan(add_model, zeros, (self.first.T, values.T))[0])

    def highest(self, values: jax.Array) -> jax.Array:
        """[N, K] In each output's first cell, the highest value among its cells."""
        return values if self.first is None else values.at[self._outputs].max(values)

    def in_common(self, values: jax.Array) -> jax.Array:
        """[K, K] For two models, the sum of the values [N, K] of the outputs that both gave."""
        if self.first is None:
            return jnp.diag(values.sum(axis=0))
        first = jnp.asarray(self.first)
        return sum_of(lambda i: jnp.where(first[i, :, None] == first[i], values[i], 0), len(first))

    def differs_from(self, model: jax.Array) -> jax.Array:
        """[N, K] or [1, K]: whether a cell's output is another than this model's."""
        first = self.models[None] if self.first is None else self.first
        return first != first[:, model, None]

    @property
    def _outputs(self) -> tuple[jax.Array, Array]:
        return jnp.arange(self.places.size)[:, None], self.first


class Sheet(NamedTuple):
    grades: jax.Array  # [N, K] from 0 to 1, or NaN
    is_answered: jax.Array  # [N, K] by a grade or a skip

    @classmethod
    def empty(cls, layout: Layout) -> Self:
        return cls(jnp.full(layout.shape, jnp.nan, jnp.float32), jnp.zeros(layout.shape, bool))

    @property
    def num_grades(self) -> jax.Array:
        return (~jnp.isnan(self.grades)).sum(dtype=jnp.int32)

    def with_round(self, layout: Layout, cells: jax.Array, grades: jax.Array) -> "Sheet":
        return Sheet(
            grades=layout.spread(put(self.grades, cells, grades)),
            is_answered=layout.spread(put(self.is_answered, cells, True)),
        )

    def reached(self, layout: Layout) -> jax.Array:
        """[K] How many items each model has come through, in the order that all take."""
        return jnp.where(self.is_answered, layout.places.size, layout.places).min(axis=0)

    def means(self, layout: Layout, counts: jax.Array) -> jax.Array:
        """[K] Each model's mean over its first `counts` items, or 0 without any grade.

        Later grades are left out: they came from sharing a rival's output, which is no fair sample.
        """
        grades = jnp.where(layout.places < counts, self.grades, jnp.nan)
        return jnp.nan_to_num(jnp.nanmean(grades, axis=0))


def put(table: jax.Array, cells: jax.Array, values: Array) -> jax.Array:
    """[N, K] The table with the values in these cells, of which some may be MISSING."""
    cells = jnp.where(cells == MISSING, table.size, cells)
    return table.ravel().at[cells].set(values, mode="drop").reshape(table.shape)
