"""The labelling loop: one jittable function from pools and parameters to recommendations."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import MISSING
from jaxsel.engine.pools import Problem, Realisations
from jaxsel.scoring.metric import MeanMetric, Metric, Totals
from jaxsel.strategies.choice import choose
from jaxsel.strategies.contract import Params, Strategy
from jaxsel.strategies.driver import Driver, Pick, Run, expanded, no_picks


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that is fixed when the loop is compiled."""

    strategy: Strategy
    metric: Metric
    num_variants: int
    round_ends: tuple[int, ...]  # the labels spent after 0, 1, … rounds
    tolerance: float  # in items
    keeps_picks: bool
    keeps_records: bool
    early_stop: bool

    @classmethod
    def of(cls, strategy: Strategy, realisations: Realisations) -> Self:
        protocol, metric = realisations.protocol, realisations.metric
        finds_own_stop = protocol.own_stop and strategy.has_own_stop
        keeps_picks = protocol.trace or protocol.confirm or finds_own_stop
        only_the_leader_counts = not (
            strategy.recommend or strategy.belief or keeps_picks or protocol.people
        )
        counts_exactly = isinstance(metric, MeanMetric) and metric.resolution > 0
        return cls(
            strategy=strategy,
            metric=metric,
            num_variants=len(strategy.variants),
            round_ends=protocol.round_ends(realisations.collection.num_models),
            tolerance=protocol.tolerance_in_items,
            keeps_picks=keeps_picks,
            keeps_records=protocol.trace,
            early_stop=protocol.early_stop and counts_exactly and only_the_leader_counts,
        )

    @property
    def budget(self) -> int:
        return self.round_ends[-1]

    @property
    def batch(self) -> int:
        """The size of the largest round."""
        return int(np.diff(self.round_ends).max())


class Recommendation(NamedTuple):
    """What is known after a round. Fields that a run has no use for are None."""

    model: jax.Array  # []
    confidence: jax.Array | None  # [] that the model is within the tolerance of the best
    record: jax.Array | None
    spent: jax.Array | None  # [] money if grades have costs, or answers if people give the labels


class Outcome(NamedTuple):
    recommendations: Recommendation  # [V, B + 1] after 0, 1, … labels
    picks: Pick | None  # [V, B] rows or cells of the collection; MISSING once the pool has run out


class _Lane(NamedTuple):
    """One variant, part of the way through one pool."""

    run: Run
    totals: Totals  # of the metric, on the labelled items
    wins_needed: jax.Array  # [K] as in `Problem`
    spent: jax.Array | None  # [] as in `Recommendation`


class _Carry(NamedTuple):
    rounds: jax.Array  # []
    lanes: _Lane  # [V]
    so_far: Outcome  # with the round as the first axis


def label_pools(
    plan: Plan, params: Params, problems: Problem, pools_at_once: int | None = None
) -> Outcome:
    """Labels each of the stacked `problems` with each variant. The outcome is [R, V, …].

    A CPU is fastest on one pool at a time, whose vote groups then stay in its cache. An
    accelerator wants many `pools_at_once`.
    """
    label_pool = functools.partial(_label_pool, plan, params)
    return jax.lax.map(label_pool, problems, batch_size=pools_at_once)


def _label_pool(plan: Plan, params: Params, problem: Problem) -> Outcome:
    data = expanded(plan.strategy, problem.data)
    last = jnp.minimum(problem.num_items, plan.budget)
    ends, num_rounds = jnp.array(plan.round_ends, jnp.int32), len(plan.round_ends) - 1
    start, play = (_start_grading, _grade) if plan.metric.is_graded else (_start, _round)

    # The loop stands outside vmap, so that all variants share one counter and one exit.
    def each_variant(step: Callable[..., Any], *lanes: _Lane) -> Any:
        def one_variant(params: Params, *lane: _Lane) -> Any:
            driver = Driver(plan.strategy, data, params, problem.item_priority)
            return step(plan, problem, driver, *lane)

        mapped = jax.vmap(one_variant) if plan.num_variants > 1 else _lone(one_variant)
        return mapped(params, *lanes)

    def goes_on(carry: _Carry) -> jax.Array:
        is_undecided = (carry.lanes.wins_needed > 0).any() if plan.early_stop else True
        return (ends[carry.rounds] < last) & is_undecided

    def one_round(carry: _Carry) -> _Carry:
        rounds, lanes, (recommendations, picks) = carry
        size = jnp.minimum(ends[rounds + 1], last) - ends[rounds]
        lanes, picked = each_variant(functools.partial(play, size=size), lanes)
        recommendations = _store(recommendations, rounds + 1, each_variant(_recommend, lanes))
        picks = _store(picks, rounds, picked) if plan.keeps_picks else None
        return _Carry(rounds + 1, lanes, Outcome(recommendations, picks))

    lanes = each_variant(start)
    empty = Outcome(
        recommendations=_repeat(each_variant(_recommend, lanes), num_rounds + 1),
        picks=no_picks(num_rounds, plan.num_variants, plan.batch) if plan.keeps_picks else None,
    )
    rounds, _, by_round = jax.lax.while_loop(goes_on, one_round, _Carry(jnp.int32(0), lanes, empty))

    # A recommendation stands until the next round is complete, and the last one stands for good.
    labels = np.arange(plan.budget + 1)
    complete = np.searchsorted(plan.round_ends, labels, side="right") - 1
    in_force = jnp.where(labels < last, jnp.minimum(complete, rounds), rounds)
    slots = complete[:-1], (labels - np.array(plan.round_ends)[complete])[:-1]
    return Outcome(
        jax.tree.map(lambda leaf: leaf[in_force].swapaxes(0, 1), by_round.recommendations),
        jax.tree.map(lambda leaf: leaf.swapaxes(1, 2)[slots].swapaxes(0, 1), by_round.picks),
    )


def _first_lane(problem: Problem, driver: Driver, unasked: jax.Array, totals: Totals) -> _Lane:
    key = jax.random.wrap_key_data(jnp.asarray(problem.key), impl="threefry2x32")
    run = driver.refit(driver.start(key, unasked))
    spent = None if problem.costs is None else jnp.float32(0)
    return _Lane(run, jax.tree.map(jnp.float32, totals), jnp.asarray(problem.wins_needed), spent)


def _start(plan: Plan, problem: Problem, driver: Driver) -> _Lane:
    totals = plan.metric.empty_totals(problem.outputs.shape[1:], problem.labels.dtype)
    return _first_lane(problem, driver, jnp.arange(problem.labels.size) < problem.num_items, totals)


def _round(
    plan: Plan, problem: Problem, driver: Driver, lane: _Lane, size: jax.Array
) -> tuple[_Lane, Pick]:
    """Asks for `size` labels, and only then learns from them."""
    run, picks = driver.ask(lane.run, no_picks(plan.batch), size)

    def learn(slot: jax.Array | int, lane: _Lane) -> _Lane:
        item = picks.item[slot]
        outputs, label = problem.outputs[item], problem.labels[item]
        wins_needed = lane.wins_needed
        if plan.early_stop:
            assert isinstance(plan.metric, MeanMetric)
            scores = plan.metric.scores(outputs, label)
            wins_needed -= (scores[problem.best] - scores).clip(min=0)
        totals = plan.metric.add(lane.totals, outputs, label)
        spent = None if problem.costs is None else lane.spent + problem.costs[item]
        return _Lane(driver.learn(lane.run, item, label), totals, wins_needed, spent)

    lane = lane._replace(run=run)
    lane = learn(0, lane) if plan.batch == 1 else jax.lax.fori_loop(0, size, learn, lane)
    rows = jnp.where(picks.item == MISSING, MISSING, problem.items[picks.item])
    return lane._replace(run=driver.refit(lane.run)), Pick(rows, picks.score)


def _start_grading(plan: Plan, problem: Problem, driver: Driver) -> _Lane:
    return _first_lane(problem, driver, jnp.asarray(problem.outputs), totals={})


def _grade(
    plan: Plan, problem: Problem, driver: Driver, lane: _Lane, size: jax.Array
) -> tuple[_Lane, Pick]:
    """Asks for `size` grades: in one go, unless the strategy wants to see some of them first."""
    first = lane.run.num_picked

    def ask(carry: tuple[Run, Pick, jax.Array]) -> tuple[Run, Pick, jax.Array]:
        before, picks, _ = carry
        filled = before.num_picked - first
        run, new = driver.ask_for_grades(before, plan.batch, size - filled)
        run = driver.refit(driver.learn(run, new.item, problem.labels.ravel()[new.item]))
        is_old = jnp.arange(plan.batch) < filled
        picks = jax.tree.map(lambda a, b: jnp.where(is_old, a, jnp.roll(b, filled)), picks, new)
        return run, picks, (before.num_picked < run.num_picked) & (run.num_picked < first + size)

    empty = lane.run, no_picks(plan.batch), jnp.bool(True)
    run, picks, _ = jax.lax.while_loop(lambda carry: carry[2], ask, empty)
    is_picked, num_models = picks.item != MISSING, problem.labels.shape[1]
    if problem.costs is not None:
        lane = lane._replace(spent=lane.spent + problem.costs.ravel()[picks.item] @ is_picked)
    items, models = jnp.divmod(picks.item, num_models)
    cells = jnp.where(is_picked, problem.items[items] * num_models + models, MISSING)
    return lane._replace(run=run), Pick(cells, picks.score)


def _recommend(plan: Plan, problem: Problem, driver: Driver, lane: _Lane) -> Recommendation:
    ranking = driver.ranking(lane.run, on_labels=lambda: plan.metric.value(lane.totals))
    belief, bargain = driver.belief(lane.run, jnp.asarray(plan.tolerance)), plan.metric.bargain
    if belief and bargain:
        ranking = jnp.where(bargain.choices(belief.within), ranking, -jnp.inf)
    model, confidence = choose(ranking, problem.model_priority), None
    if belief:
        within = jnp.nan_to_num(belief.within)  # no figure is no reason to stop
        confidence = bargain.settled(within, model) if bargain else within[model]
    return Recommendation(
        model=model.astype(jnp.int16),
        confidence=confidence,
        record=driver.record(lane.run) if plan.keeps_records else None,
        spent=lane.spent,
    )


def _lone(function: Callable[..., Any]) -> Callable[..., Any]:
    """`vmap` over one variant, except that a `cond` inside still runs only one of its sides."""

    def mapped(*args: Any) -> Any:
        result = function(*jax.tree.map(lambda leaf: leaf[0], args))
        return jax.tree.map(lambda leaf: leaf[None], result)

    return mapped


def _repeat(tree: Any, times: int) -> Any:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (times, *leaf.shape)), tree)


def _store(rows: Any, index: jax.Array, row: Any) -> Any:
    def store(buffer: jax.Array, value: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(buffer, value.astype(buffer.dtype), index, 0)

    return jax.tree.map(store, rows, row)
