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
from jaxsel.strategies.driver import Driver, Pick, Run, for_slots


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


def start(plan: Plan, problem: Problem, driver: Driver) -> Lane:
    key = jax.random.wrap_key_data(jnp.asarray(problem.key), impl="threefry2x32")
    run, totals = driver.refit(driver.start(key, jnp.asarray(problem.askable))), {}
    if plan.keeps_totals:
        totals = plan.metric.empty_totals(problem.outputs.shape[1:], problem.labels.dtype)
    spent = None if problem.spending is None else jnp.float32(0)
    return Lane(run, jax.tree.map(jnp.float32, totals), jnp.asarray(problem.wins_needed), spent)


def play(
    plan: Plan, problem: Problem, driver: Driver, lane: Lane, size: jax.Array
) -> tuple[Lane, Pick]:
    """A round of `size` answers. The picks are numbered as in the collection."""
    run, picks = driver.round(lane.run, plan.batch, size, jnp.asarray(problem.answers))

    def count(slot: jax.Array | int, lane: Lane) -> Lane:
        outputs, label = problem.outputs[picks.item[slot]], problem.labels[picks.item[slot]]
        wins_needed = lane.wins_needed
        if plan.early_stop:
            assert isinstance(plan.metric, MeanMetric)
            wins_needed -= progress(plan.strategy, plan.metric, outputs, label, problem.best)
        totals = plan.metric.add(lane.totals, outputs, label)
        return lane._replace(totals=totals, wins_needed=wins_needed)

    if plan.keeps_totals:
        lane = for_slots(plan.batch, size, count, lane)
    is_picked, spent = picks.item != MISSING, lane.spent
    if problem.spending is not None:
        spent += problem.spending.ravel()[picks.item].sum(where=is_picked)
    queries = jnp.where(is_picked, problem.queries.ravel()[picks.item], MISSING)
    return lane._replace(run=run, spent=spent), Pick(queries, picks.score)


def recommend(plan: Plan, problem: Problem, driver: Driver, lane: Lane) -> Recommendation:
    ranking = driver.ranking(lane.run, on_labels=lambda: plan.metric.value(lane.totals))
    belief, claim = driver.belief(lane.run, jnp.asarray(plan.tolerance)), plan.metric.claim
    if belief and claim:
        ranking = jnp.where(claim.choices(belief.within), ranking, -jnp.inf)
    model, confidence = choose(ranking, problem.model_priority), None
    if belief:
        within = jnp.nan_to_num(belief.within)  # no figure is no reason to stop
        confidence = claim.settled(within, model) if claim else within[model]
    return Recommendation(
        model=model.astype(jnp.int16),
        confidence=confidence,
        record=driver.record(lane.run) if plan.keeps_records else None,
        spent=lane.spent,
    )
