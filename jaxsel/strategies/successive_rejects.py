"""Synchronised successive rejects (SySRs, arXiv 2606.07726), for graded outputs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.errors import InputError
from jaxsel.kinds.grades.sheet import Layout, Sheet
from jaxsel.strategies.contract import Params, Strategy


class Data(NamedTuple):
    layout: Layout
    phase_ends: jax.Array | np.ndarray  # [K - 1] the items that the survivors have had by then


class State(NamedTuple):
    sheet: Sheet
    is_alive: jax.Array  # [K]
    lots: jax.Array  # [K] of models that tie for the last place, the lowest lot goes


def successive_rejects() -> Strategy:
    """In each of K - 1 phases the surviving models take the same items, and the worst one goes.

    The phases depend on the budget, so only its recommendation at the end of the budget is the
    published method's.
    """
    return Strategy(
        name="successive_rejects",
        prepare=_prepare,
        init=_init,
        score=_score,
        update=_update,
        refit=_reject,
        recommend=_recommend,
        takes_grades=True,
    )


def phase_ends(num_items: int, num_models: int, budget: int) -> np.ndarray:
    """[K - 1] Audibert and Bubeck's schedule, which ends a phase of s survivors at ⌈c / s⌉ items.

    Where the last phases would need more items than there are, c grows to spend what they save.
    """
    survivors = np.arange(num_models, 1, -1)

    def spent(constant: float) -> float:
        ends = np.minimum(constant / survivors, num_items)
        return ends.sum() + ends[-1]

    corners = np.r_[0, num_items * survivors[::-1]]  # `spent` is linear between these
    constant = np.interp(budget - num_models, list(map(spent, corners)), corners)
    return np.ceil(constant / survivors - 1e-9).clip(1, num_items).astype(np.float32)


def _prepare(pool: Pool) -> Data:
    if pool.budget is None:
        raise InputError("successive_rejects must know its budget, so it runs only in simulations.")
    num_items, num_models = pool.predictions.shape
    return Data(Layout.of(pool), phase_ends(num_items, num_models, pool.budget))


def _init(data: Data, params: Params, key: jax.Array) -> State:
    size = data.layout.models.size
    return State(Sheet.empty(data.layout), jnp.ones(size, bool), jax.random.uniform(key, (size,)))


def _phase_end(data: Data, is_alive: jax.Array) -> jax.Array:
    return jnp.asarray(data.phase_ends).at[(~is_alive).sum()].get(mode="clip")


def _score(data: Data, params: Params, state: State) -> jax.Array:
    is_wanted = state.is_alive & (data.layout.places < _phase_end(data, state.is_alive))
    return data.layout.highest(jnp.where(is_wanted, -data.layout.places, -jnp.inf))


def _update(data: Data, params: Params, state: State, cells: jax.Array, grades: jax.Array) -> State:
    return state._replace(sheet=state.sheet.with_round(data.layout, cells, grades))


def _reject(data: Data, params: Params, state: State) -> State:
    """Closes every phase whose grades are all in."""
    reached = state.sheet.reached(data.layout)

    def is_complete(is_alive: jax.Array) -> jax.Array:
        return (is_alive.sum() > 1) & ((reached >= _phase_end(data, is_alive)) | ~is_alive).all()

    def reject_worst(is_alive: jax.Array) -> jax.Array:
        means = state.sheet.means(data.layout, _phase_end(data, is_alive))
        worst = jnp.lexsort((state.lots, means, ~is_alive))[0]
        return is_alive.at[worst].set(False)

    return state._replace(is_alive=jax.lax.while_loop(is_complete, reject_worst, state.is_alive))


def _recommend(data: Data, params: Params, state: State) -> jax.Array:
    means = state.sheet.means(data.layout, state.sheet.reached(data.layout))
    return jnp.where(state.is_alive, means, -jnp.inf)
