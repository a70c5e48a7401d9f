"""Baselines on graded outputs, which go by each model's mean over a shared order of items."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxsel.errors import InputError
from jaxsel.kinds.grades.sheet import Layout, Sheet
from jaxsel.strategies.contract import Params, Strategy, sweep


def every_output() -> Strategy:
    """All models on one random item after another: what `uniform` does on graded outputs."""
    return Strategy(
        name="uniform",
        prepare=Layout.of,
        init=_init,
        score=_in_order,
        update=_update,
        recommend=_means,
        takes_grades=True,
    )


def ucb_e(exploration: float | Sequence[float] = 1.0) -> Strategy:
    """Grades the model with the highest `mean + sqrt(exploration / n)`, after its n grades.

    This is UCB-E as Zhou and others use it (arXiv 2407.06172). Within a round the means stand
    still, and n counts the outputs that are on their way.
    """
    values = sweep("exploration", exploration)
    if min(values) <= 0:
        raise InputError(f"exploration must be above 0, not {min(values):g}.")
    settings = {"exploration": values}
    return dataclasses.replace(every_output(), name="ucb_e", score=_upper_bounds, settings=settings)


def _init(layout: Layout, params: Params, key: jax.Array) -> Sheet:
    return Sheet.empty(layout)


def _update(
    layout: Layout, params: Params, sheet: Sheet, cells: jax.Array, grades: jax.Array
) -> Sheet:
    return sheet.with_round(layout, cells, grades)


def _means(layout: Layout, params: Params, sheet: Sheet) -> jax.Array:
    return sheet.means(layout, sheet.reached(layout))


def _in_order(layout: Layout, params: Params, sheet: Sheet) -> jax.Array:
    return jnp.broadcast_to(-layout.places, layout.shape)


def _upper_bounds(layout: Layout, params: Params, sheet: Sheet) -> jax.Array:
    bonus = jnp.sqrt(params["exploration"] / layout.places)
    return layout.highest(_means(layout, params, sheet) + bonus)
