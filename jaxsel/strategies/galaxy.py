"""GALAXY (Zhang et al., 2022; §3.2.3 of the thesis): bisect the boundary of a random class.

The items stand in a line, by how far the class's votes trail the most voted one's. The next item
halves the shortest stretch of unlabelled items between a label of that class and another label.
Without such a stretch it is an item within two places of both kinds, and failing that any item.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import MISSING, Pool
from jaxsel.strategies.contract import Params, Strategy

_RANDOM_LABELS = 16


class Votes(NamedTuple):
    classes: np.ndarray  # [G, N]
    sizes: np.ndarray  # [G, N]
    class_slots: np.ndarray  # [C] only its length is used


class State(NamedTuple):
    labels: jax.Array  # [N] or MISSING
    seen: jax.Array  # [C] the classes in the order of their first label, then MISSING
    key: jax.Array


def galaxy() -> Strategy:
    """Seeks items near the boundaries between classes, for all classes alike."""
    return Strategy(
        name="galaxy", prepare=prepare, init=init, score=score, update=update, reserve=reserve
    )


def prepare(pool: Pool) -> Votes:
    return Votes(pool.group_classes.T, pool.group_sizes.T, np.zeros(pool.num_classes, bool))


def init(votes: Votes, params: Params, key: jax.Array) -> State:
    labels = jnp.full(votes.sizes.shape[1], MISSING)
    return State(labels, jnp.full(votes.class_slots.shape, MISSING), key)


def reserve(votes: Votes, params: Params, state: State, item: jax.Array) -> State:
    return state._replace(key=jax.random.fold_in(state.key, 0))


def update(votes: Votes, params: Params, state: State, item: jax.Array, label: jax.Array) -> State:
    slot = jnp.argmax((state.seen == label) | (state.seen == MISSING))
    key = jax.random.fold_in(state.key, 1)
    return State(state.labels.at[item].set(label), state.seen.at[slot].set(label), key)


def score(votes: Votes, params: Params, state: State) -> jax.Array:
    # Drawing from `seen` keeps class names out of it. A class without labels has no boundary.
    target = state.seen[jax.random.randint(state.key, (), 0, state.seen.size)]
    own, most = (votes.sizes * (votes.classes == target)).sum(axis=0), votes.sizes[0]
    # Eq. 3.21, with ties going to the more confident item, and padding out of the way.
    margin = jnp.where(most > 0, (own - most) * 2**15 + most, -(2**30))
    line = jnp.argsort(margin, stable=True)
    signs = jnp.where(state.labels == MISSING, 0, jnp.where(state.labels == target, 1, -1))
    scores = jnp.zeros(line.size).at[line].set(boundary_scores(signs[line]), unique_indices=True)
    return scores * (jnp.count_nonzero(signs) >= _RANDOM_LABELS)


def boundary_scores(signs: jax.Array) -> jax.Array:
    """[N] For a line of 1 (the class), -1 (another class) and 0 (no label)."""
    places, last = jnp.arange(signs.size), signs.size - 1
    left = jax.lax.cummax(jnp.where(signs != 0, places, 0))
    right = jax.lax.cummin(jnp.where(signs != 0, places, last), reverse=True)
    bisects = (signs[left] * signs[right] < 0) & (abs(left + right - 2 * places) <= 1)

    nearby = jnp.stack([jnp.pad(signs, 2)[shift : shift + signs.size] for shift in range(5)])
    near_both = (nearby.max(axis=0) > 0) & (nearby.min(axis=0) < 0)
    return jnp.where(bisects, 1 + 1 / (right - left), near_both)
