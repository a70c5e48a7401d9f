"""The labelling loop: one jittable function from pools and parameters to verdicts."""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxsel.engine import ranking
from jaxsel.engine.pools import Problem
from jaxsel.engine.protocol import Protocol
from jaxsel.strategies.choice import choose
from jaxsel.strategies.contract import Params, State, Strategy


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that is fixed when the loop is compiled."""

    strategy: Strategy
    num_variants: int
    num_classes: int
    budget: int
    batch: int
    metric: str
    tolerance: int  # in items
    keeps_picks: bool
    keeps_records: bool
    early_stop: bool

    @classmethod
    def of(cls, strategy: Strategy, protocol: Protocol, num_classes: int) -> Self:
        if protocol.metric != "accuracy":  # a strategy's own verdict is about accuracy
            strategy = dataclasses.replace(strategy, recommend=None, belief=None)
        finds_own_stop = protocol.own_stop and strategy.has_own_stop
        keeps_picks = protocol.trace or protocol.confirm or finds_own_stop
        only_the_leader_counts = not (strategy.recommend or strategy.belief or keeps_picks)
        return cls(
            strategy=strategy,
            num_variants=len(strategy.variants),
            num_classes=num_classes,
            budget=protocol.budget,
            batch=min(protocol.batch, protocol.budget),
            metric=protocol.metric,
            tolerance=protocol.tolerance_in_items,
            keeps_picks=keeps_picks,
            keeps_records=protocol.trace,
            early_stop=protocol.early_stop
            and protocol.metric == "accuracy"
            and only_the_leader_counts,
        )


class Verdict(NamedTuple):
    """What is known after a round. Fields that a run has no use for are None."""

    recommended: jax.Array  # [] a model
    confidence: jax.Array | None  # [] that it is within the tolerance of the best
    record: jax.Array | None


class Pick(NamedTuple):
    item: jax.Array  # [] a row of the collection, or -1 once the pool has run out
    score: jax.Array  # [] the strategy's score for it


class Outcome(NamedTuple):
    verdicts: Verdict  # [V, B + 1] after 0, 1, … labels
    picks: Pick | None  # [V, B] if traced


class _Run(NamedTuple):
    """One variant, part of the way through one pool."""

    state: State
    unasked: jax.Array  # [N]
    tally: ranking.Tally
    wins_needed: jax.Array  # [K]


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
    if plan.strategy.expand:
        problem = problem._replace(data=plan.strategy.expand(problem.data))
    last = jnp.minimum(problem.num_items, plan.budget)
    num_rounds = -(-plan.budget // plan.batch)

    # The loop stands outside vmap, so that all variants share one counter and one exit.
    def each_variant(function: Any, *fixed: Any) -> Any:
        bound = functools.partial(function, plan, problem, *fixed)
        return functools.partial(jax.vmap(bound) if plan.num_variants > 1 else _lone(bound), params)

    def goes_on(carry: tuple[jax.Array, _Run, Verdict, Pick | None]) -> jax.Array:
        rounds, runs, _, _ = carry
        undecided = (runs.wins_needed > 0).any() if plan.early_stop else True
        return (rounds * plan.batch < last) & undecided

    def one_round(carry: tuple[jax.Array, _Run, Verdict, Pick | None]) -> Any:
        rounds, runs, verdicts, picks = carry
        spent = rounds * plan.batch
        runs, picked = each_variant(_round, spent, jnp.minimum(plan.batch, last - spent))(runs)
        verdicts = _store(verdicts, rounds + 1, each_variant(_judge)(runs))
        return (
            rounds + 1,
            runs,
            verdicts,
            _store(picks, rounds, picked) if plan.keeps_picks else None,
        )

    runs = each_variant(_start)()
    verdicts = _repeat(each_variant(_judge)(runs), num_rounds + 1)
    picks = (
        _repeat(_no_picks((plan.num_variants, plan.batch)), num_rounds)
        if plan.keeps_picks
        else None
    )
    rounds, _, verdicts, picks = jax.lax.while_loop(
        goes_on, one_round, (jnp.int32(0), runs, verdicts, picks)
    )

    # A verdict stands until the next round is complete, and the last one stands for good.
    labels = jnp.arange(plan.budget + 1)
    standing = jnp.where(labels < last, jnp.minimum(labels // plan.batch, rounds), rounds)
    return Outcome(
        jax.tree.map(lambda by_round: by_round[standing].swapaxes(0, 1), verdicts),
        jax.tree.map(
            lambda by_round: jax.lax.collapse(by_round.swapaxes(0, 1), 1)[:, : plan.budget], picks
        ),
    )


def _start(plan: Plan, problem: Problem, params: Params) -> _Run:
    strategy, key = (
        plan.strategy,
        jax.random.wrap_key_data(jnp.asarray(problem.key), impl="threefry2x32"),
    )
    num_items, num_models = problem.predictions.shape
    unasked = jnp.arange(num_items) < problem.num_items
    if strategy.order:
        values = strategy.order(problem.data, params, key).astype(jnp.float32)
        queue = jnp.lexsort((problem.item_priority.rank, values, unasked))[::-1]
        state = queue, values[queue]
    else:
        assert strategy.init
        state = strategy.init(problem.data, params, key)
    if strategy.refit:
        state = strategy.refit(problem.data, params, state)
    tally = ranking.empty_tally(plan.metric, num_models, plan.num_classes)
    return _Run(state, unasked, tally, jnp.asarray(problem.wins_needed))


def _round(
    plan: Plan, problem: Problem, spent: jax.Array, size: jax.Array, params: Params, run: _Run
) -> tuple[_Run, Pick]:
    """Asks for `size` labels, and only then learns from them."""
    strategy, data = plan.strategy, problem.data

    def ask(slot: jax.Array, carry: tuple[State, jax.Array, Pick]) -> tuple[State, jax.Array, Pick]:
        state, unasked, picks = carry
        if strategy.score:
            scores = strategy.score(data, params, state).astype(jnp.float32)
            item = choose(scores, problem.item_priority, unasked)
            pick = Pick(item, scores[item])
        else:
            pick = Pick(*(column[spent + slot] for column in state))
        if strategy.reserve and plan.batch > 1:
            state = strategy.reserve(data, params, state, pick.item)
        unasked &= jnp.arange(unasked.size) != pick.item
        return state, unasked, _store(picks, slot, pick)

    def learn(slot: jax.Array, run: _Run) -> _Run:
        item = picks.item[slot]
        predictions, label = problem.predictions[item], problem.labels[item]
        correct = predictions == label
        return _Run(
            strategy.update(data, params, run.state, item, label) if strategy.update else run.state,
            run.unasked,
            ranking.count(run.tally, predictions, label),
            run.wins_needed - (correct[problem.best] & ~correct),
        )

    def for_each_slot(step: Any, carry: Any) -> Any:
        return step(0, carry) if plan.batch == 1 else jax.lax.fori_loop(0, size, step, carry)

    _, unasked, picks = for_each_slot(ask, (run.state, run.unasked, _no_picks((plan.batch,))))
    run = for_each_slot(learn, run._replace(unasked=unasked))
    if strategy.refit:
        run = run._replace(state=strategy.refit(data, params, run.state))
    return run, picks._replace(item=jnp.where(picks.item < 0, -1, problem.items[picks.item]))


def _judge(plan: Plan, problem: Problem, params: Params, run: _Run) -> Verdict:
    strategy, known = plan.strategy, (problem.data, params, run.state)
    if strategy.recommend:
        values = strategy.recommend(*known)
    else:
        values = ranking.METRICS[plan.metric](run.tally)
    model = choose(values, problem.model_priority)
    return Verdict(
        model.astype(jnp.int16),
        strategy.belief(*known, jnp.int32(plan.tolerance)).within[model]
        if strategy.belief
        else None,
        strategy.record(*known) if strategy.record and plan.keeps_records else None,
    )


def _lone(function: Any) -> Any:
    """`vmap` over one variant, except that a `cond` inside still runs only one of its sides."""

    def mapped(*args: Any) -> Any:
        result = function(*jax.tree.map(lambda leaf: leaf[0], args))
        return jax.tree.map(lambda leaf: leaf[None], result)

    return mapped


def _no_picks(shape: tuple[int, ...]) -> Pick:
    return Pick(jnp.full(shape, -1, jnp.int32), jnp.full(shape, jnp.nan, jnp.float32))


def _repeat(tree: Any, times: int) -> Any:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (times, *leaf.shape)), tree)


def _store(rows: Any, index: jax.Array, row: Any) -> Any:
    def store(buffer: jax.Array, value: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(buffer, value.astype(buffer.dtype), index, 0)

    return jax.tree.map(store, rows, row)
