"""The labelling loop: one jittable function from pools and parameters to recommendations.

All variants start on a pool together, which makes their work one matrix product. Most are decided
at about the same time. Any slow ones then finish alone, in stages, each of which leaves out the
items that were asked for before it.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.engine import rounds
from jaxsel.engine.plan import Plan
from jaxsel.engine.pools import Problem
from jaxsel.engine.rounds import Lane, Recommendation
from jaxsel.strategies.contract import Narrowing, Params
from jaxsel.strategies.driver import Driver, Pick, expanded, no_picks

_COST_ALONE = 2  # of scoring an item for one variant, relative to scoring it among the others
_BURST = 8  # rounds between two looks at whether the next stage can take over


class Outcome(NamedTuple):
    recommendations: Recommendation  # [V, B + 1] after 0, 1, … labels
    picks: Pick | None  # [V, B] rows or cells of the collection; MISSING once the pool has run out


class _Carry(NamedTuple):
    rounds: jax.Array  # []
    lanes: Lane  # [V]
    so_far: Outcome  # [V, rounds, …]


def label_pools(
    plan: Plan, params: Params, problems: Problem, pools_at_once: int | None = None
) -> Outcome:
    """Labels each of the stacked `problems` with each variant. The outcome is [R, V, …].

    A CPU is fastest on one pool at a time, whose vote groups then stay in its cache. An
    accelerator wants many `pools_at_once`, and no stages: it would run all of them for each pool.
    """
    if pools_at_once:
        plan = dataclasses.replace(plan, stages=())
    label_pool = functools.partial(_label_pool, plan, params)
    return jax.lax.map(label_pool, problems, batch_size=pools_at_once)


def _label_pool(plan: Plan, params: Params, problem: Problem) -> Outcome:
    problem = problem._replace(data=expanded(plan.strategy, problem.data))
    together = _Stage(plan, problem, params, plan.num_variants)
    carry = together.start()
    if not plan.stages:
        carry = together.run(carry)
        return jax.vmap(together.by_label, (None, 0))(carry.rounds, carry.so_far)

    def is_cheaper_alone(carry: _Carry) -> jax.Array:
        work_alone = _COST_ALONE * carry.lanes.run.unasked[0].mean() * together.is_undecided(carry)
        return (work_alone.mean() < 1) & together.fits(carry, plan.stages[0])

    carry = together.run_until(is_cheaper_alone, carry)
    finish = functools.partial(_finish_alone, together, carry.rounds)
    played, so_far = jax.lax.map(finish, (params, carry.lanes, carry.so_far))
    return jax.vmap(together.by_label)(played, so_far)


def _finish_alone(
    together: "_Stage", played: jax.Array, variant: tuple[Params, Lane, Outcome]
) -> tuple[jax.Array, Outcome]:
    """Takes one variant through the plan's stages, and gives its rounds and their outcome."""
    params, lane, so_far = jax.tree.map(lambda leaf: leaf[None], variant)
    alone = dataclasses.replace(together, params=params, width=1)

    def finish(carry: _Carry) -> tuple[jax.Array, Outcome]:
        shares = alone.plan.stages
        stage, carry = alone.narrowed(carry, shares[0])
        for share, next_share in itertools.pairwise(shares):
            carry = stage.run_until(functools.partial(stage.fits, share=next_share / share), carry)
            stage, carry = stage.narrowed(carry, next_share / share)
        return keep(stage.run(carry))

    def keep(carry: _Carry) -> tuple[jax.Array, Outcome]:
        return carry.rounds, jax.tree.map(lambda leaf: leaf[0], carry.so_far)

    carry = _Carry(played, lane, so_far)
    return jax.lax.cond(alone.goes_on(carry), finish, keep, carry)


@dataclasses.dataclass(frozen=True)
class _Stage:
    """Some variants that play their rounds together, on a pool or on what is left of it."""

    plan: Plan
    problem: Problem  # its data are expanded
    params: Params  # [width]
    width: int

    def start(self) -> _Carry:
        plan, num_rounds = self.plan, len(self.plan.round_ends) - 1
        lanes = self._each(rounds.start_grading if plan.metric.is_graded else rounds.start)
        recommendations = jax.tree.map(
            lambda leaf: jnp.repeat(leaf[:, None], num_rounds + 1, axis=1),
            self._each(rounds.recommend, lanes),
        )
        picks = no_picks(self.width, num_rounds, plan.batch) if plan.keeps_picks else None
        return _Carry(jnp.int32(0), lanes, Outcome(recommendations, picks))

    def run(self, carry: _Carry, most_rounds: jax.Array | int = 2**30) -> _Carry:
        # The loop stands outside vmap, so that all variants share one counter and one exit.
        return jax.lax.while_loop(
            lambda carry: self.goes_on(carry) & (carry.rounds < most_rounds), self._round, carry
        )

    def run_until(self, can_hand_over: Callable[[_Carry], jax.Array], carry: _Carry) -> _Carry:
        return jax.lax.while_loop(
            lambda carry: self.goes_on(carry) & ~can_hand_over(carry),
            lambda carry: self.run(carry, carry.rounds + _BURST),
            carry,
        )

    def goes_on(self, carry: _Carry) -> jax.Array:
        return (self._spent(carry.rounds) < self._last) & self.is_undecided(carry).any()

    def is_undecided(self, carry: _Carry) -> jax.Array:
        """[width] Whether another label could still change a variant's curves."""
        if not self.plan.early_stop:
            return jnp.ones(self.width, bool)
        confidence = carry.so_far.recommendations.confidence
        has_doubt = False if confidence is None else confidence[:, carry.rounds] < 1
        return (carry.lanes.wins_needed > 0).any(axis=1) | has_doubt

    def fits(self, carry: _Carry, share: float) -> jax.Array:
        """Whether this share of the data holds the unasked items of any undecided variant."""
        fits = jax.vmap(lambda unasked: self._narrowing.fits(self.problem.data, unasked, share))
        return (fits(carry.lanes.run.unasked) | ~self.is_undecided(carry)).all()

    def narrowed(self, carry: _Carry, share: float) -> tuple[Self, _Carry]:
        """A lone variant's next stage, on this share of the data."""
        problem, run = self.problem, carry.lanes.run
        data, kept = self._narrowing.narrow(problem.data, run.unasked[0], share)
        problem = problem._replace(
            data=data,
            items=problem.items[kept],
            outputs=problem.outputs[kept],
            labels=problem.labels[kept],
            item_priority=problem.item_priority.among(kept, run.unasked[0, kept]),
        )
        lanes = carry.lanes._replace(run=run._replace(unasked=run.unasked[:, kept]))
        return dataclasses.replace(self, problem=problem), carry._replace(lanes=lanes)

    def by_label(self, played: jax.Array, by_round: Outcome) -> Outcome:
        """One variant's outcome after each label, from that after each of the rounds played."""
        ends, labels = np.array(self.plan.round_ends), np.arange(self.plan.budget + 1)
        # A recommendation stands until the next round is complete, and the last one for good.
        complete = np.searchsorted(ends, labels, side="right") - 1
        in_force = jnp.where(labels < self._last, jnp.minimum(complete, played), played)
        slots = complete[:-1], (labels - ends[complete])[:-1]
        return Outcome(
            jax.tree.map(lambda leaf: leaf[in_force], by_round.recommendations),
            jax.tree.map(lambda leaf: leaf[slots], by_round.picks),
        )

    @property
    def _narrowing(self) -> Narrowing:
        assert self.plan.strategy.shortcuts.narrowing
        return self.plan.strategy.shortcuts.narrowing

    @property
    def _last(self) -> jax.Array:
        return jnp.minimum(self.problem.num_items, self.plan.budget)

    def _spent(self, played: jax.Array) -> jax.Array:
        return jnp.array(self.plan.round_ends, jnp.int32)[played]

    def _round(self, carry: _Carry) -> _Carry:
        played, lanes, (recommendations, picks) = carry
        size = jnp.minimum(self._spent(played + 1), self._last) - self._spent(played)
        play = rounds.grade if self.plan.metric.is_graded else rounds.label
        lanes, picked = self._each(functools.partial(play, size=size), lanes)
        recommendations = _store(recommendations, played + 1, self._each(rounds.recommend, lanes))
        picks = _store(picks, played, picked) if self.plan.keeps_picks else None
        return _Carry(played + 1, lanes, Outcome(recommendations, picks))

    def _each(self, step: Callable[..., Any], *lanes: Lane) -> Any:
        plan, problem = self.plan, self.problem

        def one_variant(params: Params, *lane: Lane) -> Any:
            driver = Driver(plan.strategy, problem.data, params, problem.item_priority)
            return step(plan, problem, driver, *lane)

        mapped = jax.vmap(one_variant) if self.width > 1 else _lone(one_variant)
        return mapped(self.params, *lanes)


def _lone(function: Callable[..., Any]) -> Callable[..., Any]:
    """`vmap` over one variant, except that a `cond` inside still runs only one of its sides."""

    def mapped(*args: Any) -> Any:
        result = function(*jax.tree.map(lambda leaf: leaf[0], args))
        return jax.tree.map(lambda leaf: leaf[None], result)

    return mapped


def _store(rows: Any, index: jax.Array, row: Any) -> Any:
    def store(buffer: jax.Array, value: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(buffer, value.astype(buffer.dtype), index, 1)

    return jax.tree.map(store, rows, row)
