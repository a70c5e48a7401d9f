"""GALAXY (Zhang et al., 2022; §3.2.3 of the thesis): bisect the boundary of a random class.

The items stand in a line, by how far the class's votes trail the most voted one's. The next item
halves the shortest stretch of unlabelled items between a label of that class and another label.
Without such a stretch it is an item within two places of both kinds, and failing that any item.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING, Pool
from jaxsel.strategies.contract import Params, Strategy

_RANDOM_LABELS = 16


class Lines(NamedTuple):
    items: Array  # [C, N] the item at each place, plus 1 so that padding is none
    places: Array  # [C, N] the place of each item


class State(NamedTuple):
    labels: jax.Array  # [N + 1] or MISSING, numbered as in `Lines.items`
    seen: jax.Array  # [C] the classes in the order of their first label, then MISSING
    key: jax.Array


def galaxy() -> Strategy:
    """Seeks items near the boundaries between classes, for all classes alike."""
    return Strategy(
        name="galaxy", prepare=prepare, init=init, score=score, update=update, reserve=reserve
    )


def prepare(pool: Pool) -> Lines:
    sizes, num_items = pool.group_sizes, len(pool.groups)
    votes = np.zeros((pool.num_classes + 1, num_items), np.int32)  # MISSING lands in the last row
    np.put_along_axis(votes, pool.group_classes.T, sizes.T, axis=0)
    # Eq. 3.21, with ties going to the more confident item.
    most = sizes[:, 0].astype(np.int32)
    items = np.argsort((votes[:-1] - most) * 2**15 + most, axis=1, kind="stable")
    places = np.empty(items.shape, np.int32)
    np.put_along_axis(places, items, np.arange(num_items), axis=1)
    return Lines(items=(items + 1).astype(places.dtype), places=places)


def init(lines: Lines, params: Params, key: jax.Array) -> State:
    num_classes, num_items = lines.items.shape
    labels = jnp.full(num_items + 1, MISSING, jnp.int32)
    return State(labels, seen=jnp.full(num_classes, MISSING, jnp.int32), key=key)


def reserve(lines: Lines, params: Params, state: State, item: jax.Array) -> State:
    return state._replace(key=jax.random.fold_in(state.key, 0))


def update(lines: Lines, params: Params, state: State, item: jax.Array, label: jax.Array) -> State:
    slot = jnp.argmax((state.seen == label) | (state.seen == MISSING))
    key = jax.random.fold_in(state.key, 1)
    return State(state.labels.at[item + 1].set(label), state.seen.at[slot].set(label), key)


def score(lines: Lines, params: Params, state: State) -> jax.Array:
    # Drawing from `seen` keeps class names out of it. A class without labels has no boundary.
    target = state.seen[jax.random.randint(state.key, (), 0, state.seen.size, jnp.int32)]
    labels = state.labels[lines.items[target]]
    signs = jnp.where(labels == MISSING, 0, jnp.where(labels == target, 1, -1))
    warmed_up = jnp.count_nonzero(signs) >= _RANDOM_LABELS
    return warmed_up * boundary_scores(signs)[lines.places[target]]


def boundary_scores(signs: jax.Array) -> jax.Array:
    """[N] For a line of 1 (the class), -1 (another class) and 0 (no label)."""
    places, last = jnp.arange(signs.size), signs.size - 1
    left = jax.lax.cummax(jnp.where(signs != 0, places, 0))
    right = jax.lax.cummin(jnp.where(signs != 0, places, last), reverse=True)
    bisects = (signs[left] * signs[right] < 0) & (abs(left + right - 2 * places) <= 1)

    nearby = jnp.stack([jnp.pad(signs, 2)[shift : shift + signs.size] for shift in range(5)])
    near_both = (nearby.max(axis=0) > 0) & (nearby.min(axis=0) < 0)
    return jnp.where(bisects, 1 + 1 / (right - left), near_both)
