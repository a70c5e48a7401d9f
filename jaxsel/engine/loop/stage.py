"""Some variants that play their rounds together, on a pool or on what is left of it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.engine.loop import rounds
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.loop.rounds import Lane, Recommendation
from jaxsel.engine.pools import Problem
from jaxsel.strategies.contract import Narrowing, Params
from jaxsel.strategies.driver import Pick, driver_for, no_picks

_BURST = 8  # rounds between two looks at whether the next stage can take over


class Outcome(NamedTuple):
    recommendations: Recommendation  # [V, B + 1] after 0, 1, … labels
    picks: Pick | None  # [V, B] rows or cells of the collection; MISSING once the pool has run out


class Carry(NamedTuple):
    rounds: jax.Array  # []
    lanes: Lane  # [V]
    so_far: Outcome  # [V, rounds, …]

    def with_unasked(self, unasked: jax.Array) -> Self:
        run = self.lanes.run._replace(unasked=unasked)
        return self._replace(lanes=self.lanes._replace(run=run))

    def joined(self, part: Self, variants: jax.Array, items: jax.Array) -> Self:
        """With the progress that these variants have made on these items."""
        unasked = self.lanes.run.unasked[variants].at[:, items].set(part.lanes.run.unasked)
        lanes, so_far = jax.tree.map(
            lambda ours, theirs: ours.at[variants].set(theirs),
            (self.lanes, self.so_far),
            (part.with_unasked(unasked).lanes, part.so_far),
        )
        return type(self)(part.rounds, lanes, so_far)


@dataclasses.dataclass(frozen=True)
class Stage:
    """Its shapes are fixed, so each stage is a loop of its own in the compiled program."""

    plan: Plan
    problem: Problem  # its data are expanded
    params: Params  # [width]
    width: int

    def start(self) -> Carry:
        plan, num_rounds = self.plan, len(self.plan.round_ends) - 1
        lanes = self._each(rounds.start)
        recommendations = jax.tree.map(
            lambda leaf: jnp.repeat(leaf[:, None], num_rounds + 1, axis=1),
            self._each(rounds.recommend, lanes),
        )
        picks = no_picks(self.width, num_rounds, plan.batch) if plan.keeps_picks else None
        return Carry(jnp.int32(0), lanes, Outcome(recommendations, picks))

    def run(self, carry: Carry, most_rounds: jax.Array | int = 2**30) -> Carry:
        # The loop stands outside vmap, so that all variants share one counter and one exit.
        return jax.lax.while_loop(
            lambda carry: self.goes_on(carry) & (carry.rounds < most_rounds), self._round, carry
        )

    def run_until(self, can_hand_over: Callable[[Carry], jax.Array], carry: Carry) -> Carry:
        return jax.lax.while_loop(
            lambda carry: self.goes_on(carry) & ~can_hand_over(carry),
            lambda carry: self.run(carry, carry.rounds + _BURST),
            carry,
        )

    def goes_on(self, carry: Carry) -> jax.Array:
        return (self._spent(carry.rounds) < self._last) & self.is_undecided(carry).any()

    def is_undecided(self, carry: Carry) -> jax.Array:
        """[width] Whether another label could still change a variant's curves."""
        if not self.plan.early_stop:
            return jnp.ones(self.width, bool)
        confidence = carry.so_far.recommendations.confidence
        has_doubt = False if confidence is None else confidence[:, carry.rounds] < 1
        return (carry.lanes.wins_needed > 0).any(axis=1) | has_doubt

    def fits(self, carry: Carry, share: float) -> jax.Array:
        """Whether this share of the data holds every item that is still needed."""
        return self._narrowing.fits(self.problem.data, self._needed(carry), share)

    def of_variants(self, carry: Carry, variants: jax.Array) -> tuple[Self, Carry]:
        """The stage of these variants alone, and its carry."""
        params, lanes, so_far = jax.tree.map(
            lambda leaf: leaf[variants], (self.params, carry.lanes, carry.so_far)
        )
        stage = dataclasses.replace(self, params=params, width=len(variants))
        return stage, Carry(carry.rounds, lanes, so_far)

    def narrowed(self, carry: Carry, share: float) -> tuple[Self, Carry, jax.Array]:
        """The stage on this share of the data, its carry, and the items that it has kept."""
        problem, needed = self.problem, self._needed(carry)
        data, kept = self._narrowing.narrow(problem.data, needed, share)
        problem = problem._replace(
            data=data,
            queries=problem.queries[kept],
            answers=problem.answers[kept],
            outputs=problem.outputs[kept],
            labels=problem.labels[kept],
            priority=problem.priority.among(kept, needed[kept]),
        )
        carry = carry.with_unasked(carry.lanes.run.unasked[:, kept] & needed[kept])
        return dataclasses.replace(self, problem=problem), carry, kept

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
        return jnp.minimum(self.problem.num_askable, self.plan.budget)

    def _needed(self, carry: Carry) -> jax.Array:
        """[N] The items that an undecided variant has not asked for."""
        return (carry.lanes.run.unasked & self.is_undecided(carry)[:, None]).any(axis=0)

    def _spent(self, played: jax.Array) -> jax.Array:
        return jnp.array(self.plan.round_ends, jnp.int32)[played]

    def _round(self, carry: Carry) -> Carry:
        played, lanes, (recommendations, picks) = carry
        size = jnp.minimum(self._spent(played + 1), self._last) - self._spent(played)
        lanes, picked = self._each(functools.partial(rounds.play, size=size), lanes)
        recommendations = _store(recommendations, played + 1, self._each(rounds.recommend, lanes))
        picks = _store(picks, played, picked) if self.plan.keeps_picks else None
        return Carry(played + 1, lanes, Outcome(recommendations, picks))

    def _each(self, step: Callable[..., Any], *lanes: Lane) -> Any:
        plan, problem = self.plan, self.problem

        def one_variant(params: Params, *lane: Lane) -> Any:
            driver = driver_for(plan.strategy)(
                plan.strategy, problem.data, params, problem.priority
            )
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
