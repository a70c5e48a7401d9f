"""The one driver of strategies, for the engine, the live selection and the contract's checks.

It supplies the default of each optional part of a `Strategy`.
"""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array, Metric
from jaxsel.data.pool import MISSING, Pool
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.grades.sheet import put
from jaxsel.strategies.choice import Priority, choose
from jaxsel.strategies.contract import Belief, Data, Params, State, Strategy


def adapted(strategy: Strategy, metric: Metric) -> Strategy:
    """The strategy as it runs under this metric. It warns if a part of it cannot."""
    if strategy.for_metric:
        own: dict[str, Any] = {"name": strategy.name, "settings": strategy.settings}
        # A copy with some part replaced is another strategy, and must keep that part.
        if strategy == dataclasses.replace(strategy.for_metric(Accuracy()), **own):
            return dataclasses.replace(strategy.for_metric(metric), **own)
    has_opinion = strategy.recommend or strategy.belief
    if isinstance(metric, Accuracy) or metric.is_graded or strategy.takes_grades or not has_opinion:
        return strategy
    warnings.warn(
        f"The recommendation of {strategy.name} is about accuracy, and the metric is "
        f"{metric.name}. It still picks the items, but the leader on the labelled items is "
        "recommended, without a confidence.",
        stacklevel=4,
    )
    return dataclasses.replace(strategy, recommend=None, belief=None, forecast=None)


def offered_items(strategy: Strategy, metric: Metric, pool: Pool) -> np.ndarray:
    """The items that the strategy may ask for, in the order in which it wants them."""
    items = np.flatnonzero(metric.informative(pool) | strategy.takes_unanimous)
    return items[strategy.arrange(pool.take(items))] if strategy.arrange and len(items) else items


def expanded(strategy: Strategy, data: Data) -> Data:
    return strategy.expand(data) if strategy.expand else data


class Run(NamedTuple):
    """A strategy part of the way through a pool."""

    state: State  # for a strategy with a fixed order, the items and their scores in that order
    unasked: jax.Array  # [N], or [N, K] for graded outputs
    num_picked: jax.Array  # []


class Pick(NamedTuple):
    item: Array  # or MISSING
    score: Array  # the strategy's score for it


def no_picks(*shape: int) -> Pick:
    return Pick(jnp.full(shape, MISSING, jnp.int32), jnp.full(shape, jnp.nan, jnp.float32))


@dataclasses.dataclass(frozen=True)
class Driver:
    """One variant of a strategy on one pool. Every method is pure, and can be traced."""

    strategy: Strategy
    data: Data  # already expanded
    params: Params
    priority: Priority  # of the items, or of the models for graded outputs

    def start(self, key: jax.Array, unasked: jax.Array) -> Run:
        """A run without labels. `refit` must follow before anything is asked of it."""
        if self.strategy.order:
            scores = self.strategy.order(self.data, self.params, key).astype(jnp.float32)
            queue = jnp.lexsort((self.priority.rank, scores, unasked))[::-1].astype(jnp.int32)
            return Run(Pick(queue, scores[queue]), unasked, jnp.int32(0))
        assert self.strategy.init
        return Run(self.strategy.init(self.data, self.params, key), unasked, jnp.int32(0))

    def scores(self, run: Run) -> jax.Array:
        """[N] An adaptive strategy's score for each item, whether it was asked for or not."""
        assert self.strategy.score
        return self.strategy.score(self.data, self.params, run.state).astype(jnp.float32)

    def ask(self, run: Run, batch: Pick, size: jax.Array | int) -> tuple[Run, Pick]:
        """Fills the first `size` slots of the batch. A slot may hold a pending item already."""

        def fill(slot: jax.Array | int, carry: tuple[Run, Pick]) -> tuple[Run, Pick]:
            run, batch = carry
            is_free, pick = batch.item[slot] == MISSING, self._next(run)
            item = jnp.where(is_free, pick.item, batch.item[slot])
            unasked = run.unasked & (jnp.arange(run.unasked.size) != item)
            run = Run(run.state, unasked, run.num_picked + is_free)
            if self.strategy.reserve and batch.item.size > 1:
                run = jax.lax.cond(slot + 1 < size, self._reserve, lambda run, _: run, run, item)
            return run, Pick(batch.item.at[slot].set(item), batch.score.at[slot].set(pick.score))

        if batch.item.size == 1:
            after, batch = fill(0, (run, batch))
        else:
            after, batch = jax.lax.fori_loop(0, size, fill, (run, batch))
        return after._replace(state=run.state), batch  # reservations last only for the batch

    def ask_for_grades(self, run: Run, width: int, size: jax.Array | int) -> tuple[Run, Pick]:
        """[width] The `size` outputs with the highest scores, or as many as the strategy wants."""
        models = jnp.asarray(self.priority.holder)
        scores = jnp.where(run.unasked, self.scores(run), -jnp.inf)
        scores, places = _top(scores[:, models].ravel(), width, size)
        is_picked = (jnp.arange(width) < size) & (scores > -jnp.inf)
        items, columns = jnp.divmod(places, models.size)
        cells = jnp.where(is_picked, items * models.size + models[columns], MISSING)
        count = run.num_picked + is_picked.sum(dtype=jnp.int32)
        after = Run(run.state, put(run.unasked, cells, False), count)
        return after, Pick(cells, jnp.where(is_picked, scores, jnp.nan))

    def learn(self, run: Run, item: jax.Array, label: jax.Array) -> Run:
        if not self.strategy.update:
            return run
        state = self.strategy.update(self.data, self.params, run.state, item, label)
        return run._replace(state=state)

    def refit(self, run: Run) -> Run:
        if not self.strategy.refit:
            return run
        return run._replace(state=self.strategy.refit(self.data, self.params, run.state))

    def ranking(self, run: Run, on_labels: Callable[[], jax.Array]) -> jax.Array:
        """[K] The values whose highest is recommended: the strategy's own, or else `on_labels`."""
        if not self.strategy.recommend:
            return on_labels()
        return self.strategy.recommend(self.data, self.params, run.state)

    def belief(self, run: Run, tolerance: jax.Array) -> Belief | None:
        if not self.strategy.belief:
            return None
        return self.strategy.belief(self.data, self.params, run.state, tolerance)

    def forecast(self, run: Run) -> jax.Array:
        assert self.strategy.forecast
        return self.strategy.forecast(self.data, self.params, run.state)

    def record(self, run: Run) -> jax.Array | None:
        if not self.strategy.record:
            return None
        return self.strategy.record(self.data, self.params, run.state)

    def _next(self, run: Run) -> Pick:
        if self.strategy.order:
            return Pick(run.state.item[run.num_picked], run.state.score[run.num_picked])
        scores = self.scores(run)
        item = choose(scores, self.priority, run.unasked)
        return Pick(item, scores[item])

    def _reserve(self, run: Run, item: jax.Array) -> Run:
        assert self.strategy.reserve
        return run._replace(state=self.strategy.reserve(self.data, self.params, run.state, item))


def _top(scores: jax.Array, width: int, size: jax.Array | int) -> tuple[jax.Array, jax.Array]:
    """[width] At least the `size` highest scores and their places. Fewer are found faster."""

    def first(count: int) -> tuple[jax.Array, jax.Array]:
        top, places = jax.lax.top_k(scores, count)
        return jnp.pad(top, (0, width - count)), jnp.pad(places, (0, width - count))

    few = max(width // 3, 1)
    return jax.lax.cond(size <= few, lambda: first(few), lambda: first(width))
