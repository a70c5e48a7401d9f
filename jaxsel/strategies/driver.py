"""The one driver of strategies, for the engine, the live selection and the contract's checks.

It supplies the default of each optional part of a `Strategy`.
"""

import abc
import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array, Metric
from jaxsel.data.pool import MISSING, Pool
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.grades.sheet import put
from jaxsel.kinds.preferences.metric import Preference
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
    if isinstance(metric, Accuracy | MeanGrade) or strategy.outputs_shown or not has_opinion:
        return strategy
    warnings.warn(
        f"The recommendation of {strategy.name} is about accuracy, and the metric is "
        f"{metric.name}. It still picks the items, but the leader on the labelled items is "
        "recommended, without a confidence.",
        stacklevel=4,
    )
    return dataclasses.replace(strategy, recommend=None, belief=None, forecast=None, luck=None)


def expanded(strategy: Strategy, data: Data) -> Data:
    return strategy.expand(data) if strategy.expand else data


class Run(NamedTuple):
    """A strategy part of the way through a pool."""

    state: State  # for a strategy with a fixed order, the items and their scores in that order
    unasked: jax.Array  # [N], or [N, K] for graded outputs
    num_picked: jax.Array  # []
    passed: jax.Array | None = None  # [K, K] under votes, the items that each pair is through with


class Pick(NamedTuple):
    item: Array  # or MISSING
    score: Array  # the strategy's score for it


def no_picks(*shape: int) -> Pick:
    return Pick(jnp.full(shape, MISSING, jnp.int32), jnp.full(shape, jnp.nan, jnp.float32))


class Offer(NamedTuple):
    """What a strategy may ask for in one pool."""

    rows: np.ndarray  # [n] items, in the order in which it gets them
    askable: np.ndarray  # [n] or [n, K]
    priority: Any  # who wins a tie


@dataclasses.dataclass(frozen=True)
class Driver(abc.ABC):
    """One variant of a strategy on one pool. Every method is pure, and can be traced."""

    tells_skips: ClassVar[bool]  # whether the strategy hears of a query that got no answer

    strategy: Strategy
    data: Data  # already expanded
    params: Params
    priority: Any  # as `offer` gave it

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

    @staticmethod
    @abc.abstractmethod
    def offer(
        strategy: Strategy, metric: Metric, pool: Pool, rng: np.random.Generator, lots: Any = None
    ) -> Offer:
        """In NumPy. A pool that was drawn at random comes with its own `lots` [N] for ties."""

    @abc.abstractmethod
    def ask(self, run: Run, batch: Pick, size: jax.Array | int) -> tuple[Run, Pick]:
        """Fills the first `size` slots of the batch. The very first may hold pending queries."""

    @abc.abstractmethod
    def learn_all(self, run: Run, queries: jax.Array, count: Any, answers: jax.Array) -> Run:
        """Tells it the answers to the first `count` of these queries, out of all `answers`."""

    @abc.abstractmethod
    def round(self, run: Run, width: int, size: jax.Array, answers: jax.Array) -> tuple[Run, Pick]:
        """[width] Asks for `size` answers, learns from them, and refits."""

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

    def forecast(self, run: Run) -> tuple[jax.Array, jax.Array]:
        """[K, draws] The final values on the pool, and the luck of the pool's draw."""
        assert self.strategy.forecast and self.strategy.luck
        arguments = self.data, self.params, run.state
        return self.strategy.forecast(*arguments), self.strategy.luck(*arguments)

    def record(self, run: Run) -> jax.Array | None:
        if not self.strategy.record:
            return None
        return self.strategy.record(self.data, self.params, run.state)


class ItemDriver(Driver):
    """Picks items one after another, and tells the strategy their labels one after another."""

    tells_skips = False

    @staticmethod
    def offer(
        strategy: Strategy, metric: Metric, pool: Pool, rng: np.random.Generator, lots: Any = None
    ) -> Offer:
        lots = rng.random(len(pool.predictions)) if lots is None else lots
        rows = np.flatnonzero(metric.informative(pool) | strategy.takes_unanimous)
        if not len(rows):  # an item that is never asked spares strategies their empty arrays
            return Offer(np.arange(1), np.zeros(1, bool), Priority.by(lots[:1]))
        rows = rows[strategy.arrange(pool.take(rows))] if strategy.arrange else rows
        return Offer(rows, np.ones(len(rows), bool), Priority.by(lots[rows]))

    def ask(self, run: Run, batch: Pick, size: jax.Array | int) -> tuple[Run, Pick]:
        def fill(slot: jax.Array | int, carry: tuple[Run, Pick]) -> tuple[Run, Pick]:
            run, batch = carry
            is_free, pick = batch.item[slot] == MISSING, self._next(run)
            item = jnp.where(is_free, pick.item, batch.item[slot])
            unasked = run.unasked & (jnp.arange(run.unasked.size) != item)
            run = Run(run.state, unasked, run.num_picked + is_free)
            if self.strategy.reserve and batch.item.size > 1:
                run = jax.lax.cond(slot + 1 < size, self._reserve, lambda run, _: run, run, item)
            return run, Pick(batch.item.at[slot].set(item), batch.score.at[slot].set(pick.score))

        after, batch = for_slots(batch.item.size, size, fill, (run, batch))
        return after._replace(state=run.state), batch  # reservations last only for the batch

    def learn_all(self, run: Run, queries: jax.Array, count: Any, answers: jax.Array) -> Run:
        def learn(slot: jax.Array | int, run: Run) -> Run:
            return self.learn(run, queries[slot], answers[queries[slot]])

        return for_slots(queries.size, count, learn, run)

    def round(self, run: Run, width: int, size: jax.Array, answers: jax.Array) -> tuple[Run, Pick]:
        run, picks = self.ask(run, no_picks(width), size)
        return self.refit(self.learn_all(run, picks.item, size, answers)), picks

    def _next(self, run: Run) -> Pick:
        if self.strategy.order:
            return Pick(run.state.item[run.num_picked], run.state.score[run.num_picked])
        scores = self.scores(run)
        item = choose(scores, self.priority, run.unasked)
        return Pick(item, scores[item])

    def _reserve(self, run: Run, item: jax.Array) -> Run:
        assert self.strategy.reserve
        return run._replace(state=self.strategy.reserve(self.data, self.params, run.state, item))


class OutputDriver(Driver):
    """Picks the outputs with the highest scores, and tells the strategy their grades at once."""

    tells_skips = True

    @staticmethod
    def offer(
        strategy: Strategy, metric: Metric, pool: Pool, rng: np.random.Generator, lots: Any = None
    ) -> Offer:
        num_items, num_models = pool.predictions.shape
        rows = rng.permutation(num_items) if lots is None else np.arange(num_items)
        return Offer(rows, pool.is_first[rows], Priority.by(rng.random(int(num_models))))

    def ask(self, run: Run, batch: Pick, size: jax.Array | int) -> tuple[Run, Pick]:
        filled = (batch.item != MISSING).sum()
        run, new = self._best(run, batch.item.size, size - filled)
        return run, _appended(batch, filled, new)

    def learn_all(self, run: Run, queries: jax.Array, count: Any, answers: jax.Array) -> Run:
        return self.learn(run, queries, answers.ravel()[queries])

    def round(self, run: Run, width: int, size: jax.Array, answers: jax.Array) -> tuple[Run, Pick]:
        """In one go, unless the strategy wants to see some of the grades first."""
        first = run.num_picked

        def ask(carry: tuple[Run, Pick, jax.Array]) -> tuple[Run, Pick, jax.Array]:
            before, picks, _ = carry
            filled = before.num_picked - first
            run, new = self._best(before, width, size - filled)
            run = self.refit(self.learn_all(run, new.item, size, answers))
            goes_on = (before.num_picked < run.num_picked) & (run.num_picked < first + size)
            return run, _appended(picks, filled, new), goes_on

        empty = run, no_picks(width), jnp.bool(True)
        return jax.lax.while_loop(lambda carry: carry[2], ask, empty)[:2]

    def _best(self, run: Run, width: int, size: jax.Array | int) -> tuple[Run, Pick]:
        """[width] The `size` outputs with the highest scores, or as many as the strategy wants."""
        models = jnp.asarray(self.priority.holder)
        scores = jnp.where(run.unasked, self.scores(run), -jnp.inf)
        scores, places = _top(scores, models, width, size)
        is_picked = (jnp.arange(width) < size) & (scores > -jnp.inf)
        items, columns = jnp.divmod(places, models.size)
        cells = jnp.where(is_picked, items * models.size + models[columns], MISSING)
        count = run.num_picked + is_picked.sum(dtype=jnp.int32)
        after = Run(run.state, put(run.unasked, cells, False), count)
        return after, Pick(cells, jnp.where(is_picked, scores, jnp.nan))


class Seating(NamedTuple):
    """How a pair of models gets its items."""

    priority: Priority  # of the K × K pairs
    starts: np.ndarray  # [K, K] each pair's first item, so that votes are seldom on the same one
    firsts: np.ndarray  # [N, K] the first model with the same output
    sides: np.ndarray  # [N, K, K] whether the row's output goes on the left


class PairDriver(ItemDriver):
    """Picks one pair after another, and for each the next item on which it has had no vote."""

    @staticmethod
    def offer(
        strategy: Strategy, metric: Metric, pool: Pool, rng: np.random.Generator, lots: Any = None
    ) -> Offer:
        assert isinstance(metric, Preference)
        num_items, size = pool.predictions.shape
        rows = rng.permutation(num_items) if lots is None else np.arange(num_items)
        sides, is_first = metric.sides(num_items, size)[rows], pool.is_first[rows]
        askable = is_first[:, :, None] & is_first[:, None] & ~np.eye(size, dtype=bool)
        starts = rng.integers(num_items, size=(size, size), dtype=np.int32)
        firsts = pool.predictions[rows].astype(np.int32)
        seating = Seating(Priority.by(rng.random(size**2)), starts, firsts, sides)
        return Offer(rows, askable, seating)

    def start(self, key: jax.Array, unasked: jax.Array) -> Run:
        size = len(self.priority.starts)
        return (
            super().start(key, unasked)._replace(passed=len(unasked) * jnp.eye(size, dtype="int32"))
        )

    def ask(self, run: Run, batch: Pick, size: jax.Array | int) -> tuple[Run, Pick]:
        """Each pair moves on through its items. `unasked` is large, and stays as it is."""

        def fill(slot: jax.Array | int, carry: tuple[Any, Any, Pick]) -> tuple[Any, Any, Pick]:
            state, passed, batch = carry
            given = Pick(batch.item[slot], batch.score[slot])
            passed, pick = self._next_vote(run._replace(state=state, passed=passed), given, batch)
            if self.strategy.reserve:
                state = self.strategy.reserve(self.data, self.params, state, pick.item.clip(min=0))
            return state, passed, jax.tree.map(lambda old, new: old.at[slot].set(new), batch, pick)

        _, passed, filled = jax.lax.fori_loop(0, size, fill, (run.state, run.passed, batch))
        count = run.num_picked + (filled.item != batch.item).sum(dtype=jnp.int32)
        return run._replace(num_picked=count, passed=passed), filled

    def learn_all(self, run: Run, queries: jax.Array, count: Any, answers: jax.Array) -> Run:
        def learn(slot: jax.Array, state: State) -> State:
            assert self.strategy.update
            query = queries[slot]
            return self.strategy.update(
                self.data, self.params, state, query, answers.ravel()[query]
            )

        count = jnp.minimum(count, (queries != MISSING).sum())
        return run._replace(state=jax.lax.fori_loop(0, count, learn, run.state))

    def _next_vote(self, run: Run, given: Pick, batch: Pick) -> tuple[jax.Array, Pick]:
        """The given one, or else the next of the best pair that has items left."""
        (priority, starts, firsts, sides), scores = self.priority, self.scores(run)
        num_items, size = firsts.shape

        def try_next(carry: tuple[jax.Array, Pick]) -> tuple[jax.Array, Pick]:
            passed, _ = carry
            pair = choose(scores.ravel(), priority, passed.ravel() < num_items)
            low, high = jnp.minimum(*jnp.divmod(pair, size)), jnp.maximum(*jnp.divmod(pair, size))
            row = (starts[low, high] + passed[low, high]) % num_items
            one, other = firsts[row, low], firsts[row, high]
            query = row * size**2 + jnp.where(
                sides[row, one, other], one * size + other, other * size + one
            )
            is_free = run.unasked[row, one, other] & run.unasked[row, other, one]
            query = jnp.where(is_free & (batch.item != query).all(), query, MISSING)
            return passed.at[low, high].add(1).at[high, low].add(1), Pick(
                query, scores.ravel()[pair]
            )

        def goes_on(carry: tuple[jax.Array, Pick]) -> jax.Array:
            return (carry[1].item == MISSING) & (carry[0] < num_items).any()

        assert run.passed is not None
        return jax.lax.while_loop(goes_on, try_next, (run.passed, given))


def driver_for(strategy: Strategy) -> type[Driver]:
    return (ItemDriver, OutputDriver, PairDriver)[strategy.outputs_shown]


def for_slots(width: int, size: Any, step: Callable[[Any, Any], Any], carry: Any) -> Any:
    """Takes a step for each of the first `size` slots of a batch. One slot needs no loop."""
    return step(0, carry) if width == 1 else jax.lax.fori_loop(0, size, step, carry)


def _appended(picks: Pick, filled: jax.Array, new: Pick) -> Pick:
    is_old = jnp.arange(picks.item.size) < filled
    return jax.tree.map(
        lambda old, more: jnp.where(is_old, old, jnp.roll(more, filled)), picks, new
    )


def _top(
    scores: jax.Array, columns: jax.Array, width: int, size: jax.Array | int
) -> tuple[jax.Array, jax.Array]:
    """[width] At least the `size` highest of `scores[:, columns].ravel()`, and their places there.

    Fewer are found faster, as they lie in the few rows with the highest maxima.
    """

    def first(count: int) -> tuple[jax.Array, jax.Array]:
        rows = jnp.arange(len(scores))
        if 2 * count < len(scores):
            rows = jnp.sort(jax.lax.top_k(scores.max(axis=1), count)[1])  # ties go to the first
        top, places = jax.lax.top_k(scores[rows][:, columns].ravel(), count)
        places = rows[places // columns.size] * columns.size + places % columns.size
        return jnp.pad(top, (0, width - count)), jnp.pad(places, (0, width - count))

    counts = sorted({-(-width // share) for share in (6, 2, 1)})
    choices = [functools.partial(first, count) for count in counts]
    return jax.lax.switch((size > jnp.array(counts)).sum(), choices)
