"""The labelling loop: one jittable function from pools and parameters to recommendations.

All variants start on a pool together, which makes their work one matrix product. Most are decided
at about the same time, and the slow ones go on without the items that they have asked for. While
they are many, they stay together on ever smaller shares of the pool. The last few finish alone.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from jaxsel.engine.loop.plan import Plan, Stages
from jaxsel.engine.loop.stage import Carry, Outcome, Stage
from jaxsel.engine.pools import Problem
from jaxsel.forecasters.sums import in_lockstep
from jaxsel.strategies.contract import Params
from jaxsel.strategies.driver import expanded

# Shares of the variants. One alone costs as much as about three among the others.
_FEW, _MANY = 0.35, 0.8


def label_pools(
    plan: Plan, params: Params, problems: Problem, pools_at_once: int | None = None
) -> Outcome:
    """Labels each of the stacked `problems` with each variant. The outcome is [R, V, …].

    A CPU is fastest on one pool at a time, whose vote groups then stay in its cache. An
    accelerator wants many `pools_at_once`, and no stages: it would run all of them for each pool.
    """
    if pools_at_once:
        plan = dataclasses.replace(plan, stages=None)
    label_pool = functools.partial(_label_pool, plan, params)
    with in_lockstep(bool(pools_at_once)):
        return jax.lax.map(label_pool, problems, batch_size=pools_at_once)


def _label_pool(plan: Plan, params: Params, problem: Problem) -> Outcome:
    problem = problem._replace(data=expanded(plan.strategy, problem.data))
    whole = Stage(plan, problem, params, plan.num_variants)
    if plan.stages:
        played, so_far = _in_stages(whole, plan.stages)
    else:
        rounds, _, so_far = whole.run(whole.start())
        played = jnp.full(whole.width, rounds)
    return jax.vmap(whole.by_label)(played, so_far)


def _in_stages(whole: Stage, stages: Stages) -> tuple[jax.Array, Outcome]:
    """[V] The rounds that each variant has played, and their outcome."""
    many = int(_MANY * whole.width)

    def can_go_alone(carry: Carry) -> jax.Array:
        return (whole.is_undecided(carry).mean() < _FEW) & whole.fits(carry, stages.alone)

    def can_hand_over(later: tuple[float, ...], carry: Carry) -> jax.Array:
        if not later:
            return can_go_alone(carry)
        can_shrink = (whole.is_undecided(carry).sum() <= many) & whole.fits(carry, later[0])
        return can_go_alone(carry) | can_shrink

    def together(shares: tuple[float, ...], carry: Carry, played: jax.Array) -> tuple:
        slow = jnp.argsort(~whole.is_undecided(carry), stable=True)[:many]
        stage, part = whole.of_variants(carry, slow)
        stage, part, kept = stage.narrowed(part, shares[0])
        joined = functools.partial(carry.joined, variants=slow, items=kept)
        part = stage.run_until(lambda part: can_hand_over(shares[1:], joined(part)), part)
        return joined(part), jnp.where(whole.is_undecided(carry), part.rounds, played)

    carry = whole.run_until(functools.partial(can_hand_over, stages.together), whole.start())
    played = jnp.full(whole.width, carry.rounds)
    for first in range(len(stages.together)):
        is_needed = whole.goes_on(carry) & ~can_go_alone(carry)
        play = functools.partial(together, stages.together[first:])
        carry, played = jax.lax.cond(is_needed, play, lambda *same: same, carry, played)

    def alone(variant: jax.Array) -> tuple[jax.Array, Outcome]:
        stage, part = whole.of_variants(carry._replace(rounds=played[variant]), variant[None])

        def finish() -> tuple[jax.Array, Outcome]:
            smaller, rest, _ = stage.narrowed(part, stages.alone)
            rounds, _, so_far = smaller.run(rest)
            return rounds, so_far

        rounds, so_far = jax.lax.cond(
            stage.goes_on(part), finish, lambda: (part.rounds, part.so_far)
        )
        return rounds, jax.tree.map(lambda leaf: leaf[0], so_far)

    return jax.lax.map(alone, jnp.arange(whole.width))
