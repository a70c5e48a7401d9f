"""The driver for a person's labels: the same strategy functions as in the engine's loop."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import MISSING, Pool
from jaxsel.strategies.choice import Priority, choose
from jaxsel.strategies.contract import Belief, Data, Params, State, Strategy


class Advice(NamedTuple):
    picks: np.ndarray  # [any] items
    standing: np.ndarray | None  # [K] the strategy's `recommend`
    belief: Belief | None


class _Knowledge(NamedTuple):
    """Lists are padded to the size of the pool, so that one executable serves a whole selection."""

    labels: np.ndarray  # [N] or MISSING
    queue: np.ndarray  # [N] the labelled items, then the pending ones
    num_labelled: int
    num_queued: int
    unasked: np.ndarray  # [N]


class Adviser:
    """Starts from all labels every time, so that their order of arrival decides nothing."""

    def __init__(self, strategy: Strategy, pool: Pool, tolerance: int, seed: int) -> None:
        items = np.flatnonzero(pool.disagreeing | strategy.takes_unanimous)
        if strategy.arrange:
            items = items[strategy.arrange(pool.take(items))]
        priority = Priority.by(np.random.default_rng(seed).random(len(pool.predictions))[items])
        params = {key: values[0] for key, values in strategy.params.items()}
        data = jax.device_put(strategy.prepare(pool.take(items)))
        self._items = items
        self._advise = functools.partial(_advise, strategy, data, params, priority, seed, tolerance)

    def advise(
        self, labels: np.ndarray, pending: Sequence[int], unasked: np.ndarray, count: int
    ) -> Advice:
        """Judges the labels [N], and picks up to `count` of the `unasked` [N] items."""
        labels, unasked = labels[self._items], unasked[self._items]
        stage = np.where(labels != MISSING, 0, np.where(np.isin(self._items, pending), 1, 2))
        queued, count = int((stage < 2).sum()), min(count, int(unasked.sum()))
        queue = np.argsort(stage, kind="stable").astype(np.int32)
        known = _Knowledge(labels, queue, int((stage == 0).sum()), queued, unasked)
        queue, standing, belief = jax.device_get(self._advise(known, count))
        return Advice(self._items[queue[queued : queued + count]], standing, belief)


@functools.partial(jax.jit, static_argnames="strategy")
def _advise(
    strategy: Strategy,
    data: Data,
    params: Params,
    priority: Priority,
    seed: int,
    tolerance: jax.Array,
    known: Any,
    count: int,
) -> tuple[jax.Array, jax.Array | None, Belief | None]:
    data, key = strategy.expand(data) if strategy.expand else data, jax.random.key(seed)

    def learn(place: jax.Array, state: State) -> State:
        item = known.queue[place]
        return strategy.update(data, params, state, item, known.labels[item])  # type: ignore[misc]

    def ask(place: jax.Array, carry: tuple[State, jax.Array, jax.Array]) -> tuple:
        state, queue, unasked = carry
        scores = strategy.score(data, params, state) if strategy.score else state
        pick = choose(scores.astype(jnp.float32), priority, unasked)
        item = jnp.where(place < known.num_queued, queue[place], pick)
        if strategy.reserve:
            state = strategy.reserve(data, params, state, item)
        return state, queue.at[place].set(item), unasked.at[item].set(False)

    if strategy.order:
        state = strategy.order(data, params, key)
    else:
        assert strategy.init
        state = jax.lax.fori_loop(0, known.num_labelled, learn, strategy.init(data, params, key))
    if strategy.refit:
        state = strategy.refit(data, params, state)
    last = jnp.where(count > 0, known.num_queued + count, 0)
    return (
        jax.lax.fori_loop(known.num_labelled, last, ask, (state, known.queue, known.unasked))[1],
        strategy.recommend(data, params, state) if strategy.recommend else None,
        strategy.belief(data, params, state, tolerance) if strategy.belief else None,
    )
