"""One variant on one pool: its start, a round of asking and learning, and its recommendation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsel.core.metric import MeanMetric, Totals
from jaxsel.data.pool import MISSING
from jaxsel.engine.loop.early_stop import progress
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.pools import Problem
from jaxsel.strategies.choice import choose
from jaxsel.strategies.driver import Driver, Pick, Run, no_picks


class Recommendation(NamedTuple):
    """What is known after a round. Fields that a run has no use for are None."""

    model: jax.Array  # []
    confidence: jax.Array | None  # [] that the model is within the tolerance of the best
    record: jax.Array | None
    spent: jax.Array | None  # [] money if grades have costs, or answers if people give the labels


class Lane(NamedTuple):
    """One variant, part of the way through one pool."""

    run: Run
    totals: Totals  # of the metric, on the labelled items
    wins_needed: jax.Array  # [K] as in `Problem`
    spent: jax.Array | None  # [] as in `Recommendation`


def _first_lane(problem: Problem, driver: Driver, unasked: jax.Array, totals: Totals) -> Lane:
    key = jax.random.wrap_key_data(jnp.asarray(problem.key), impl="threefry2x32")
    run = driver.refit(driver.start(key, unasked))
    spent = None if problem.costs is None else jnp.float32(0)
    return Lane(run, jax.tree.map(jnp.float32, totals), jnp.asarray(problem.wins_needed), spent)


def start(plan: Plan, problem: Problem, driver: Driver) -> Lane:
    totals = plan.metric.empty_totals(problem.outputs.shape[1:], problem.labels.dtype)
    return _first_lane(problem, driver, jnp.arange(problem.labels.size) < problem.num_items, totals)


def label(
    plan: Plan, problem: Problem, driver: Driver, lane: Lane, size: jax.Array
) -> tuple[Lane, Pick]:
    """Asks for `size` labels, and only then learns from them."""
    run, picks = driver.ask(lane.run, no_picks(plan.batch), size)

    def learn(slot: jax.Array | int, lane: Lane) -> Lane:
        item = picks.item[slot]
        outputs, label = problem.outputs[item], problem.labels[item]
        wins_needed = lane.wins_needed
        if plan.early_stop:
            assert isinstance(plan.metric, MeanMetric)
            wins_needed -= progress(plan.strategy, plan.metric, outputs, label, problem.best)
        totals = plan.metric.add(lane.totals, outputs, label)
        spent = None if problem.costs is None else lane.spent + problem.costs[item]
        told = label if problem.raw_labels is None else problem.raw_labels[item]
        return Lane(driver.learn(lane.run, item, told), totals, wins_needed, spent)

    lane = lane._replace(run=run)
    lane = learn(0, lane) if plan.batch == 1 else jax.lax.fori_loop(0, size, learn, lane)
    rows = jnp.where(picks.item == MISSING, MISSING, problem.items[picks.item])
    return lane._replace(run=driver.refit(lane.run)), Pick(rows, picks.score)


def start_grading(plan: Plan, problem: Problem, driver: Driver) -> Lane:
    return _first_lane(problem, driver, jnp.asarray(problem.outputs), totals={})


def grade(
    plan: Plan, problem: Problem, driver: Driver, lane: Lane, size: jax.Array
) -> tuple[Lane, Pick]:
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
        lane = lane._replace(
            spent=lane.spent + problem.costs.ravel()[picks.item].sum(where=is_picked)
        )
    items, models = jnp.divmod(picks.item, num_models)
    cells = jnp.where(is_picked, problem.items[items] * num_models + models, MISSING)
    return lane._replace(run=run), Pick(cells, picks.score)


def recommend(plan: Plan, problem: Problem, driver: Driver, lane: Lane) -> Recommendation:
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
