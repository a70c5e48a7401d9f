"""Baselines on preferences, which go by the counts of each pair's votes."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import xlogy

from jaxsel.kinds.preferences.tally import Pairs, Tally
from jaxsel.strategies.contract import Params, Strategy

_PATIENCE = 0.3  # times K to the power 1.01, which is the paper's f(K)


class State(NamedTuple):
    tally: Tally
    turn: jax.Array  # [] the model whose turn it was last


@functools.cache  # so that equal strategies share a compiled loop
def every_pair() -> Strategy:
    """All pairs in turn: what `uniform` does on preferences."""
    return Strategy(
        name="uniform",
        prepare=Pairs.of,
        init=lambda pairs, params, key: Tally.of(pairs),
        score=lambda pairs, params, tally: -tally.votes - tally.waiting,
        update=lambda pairs, params, tally, query, share: tally.with_vote(pairs, query, share),
        reserve=lambda pairs, params, tally, query: tally.awaiting(pairs, query),
        recommend=lambda pairs, params, tally: -tally.shares.max(axis=0),
        takes_votes=True,
    )


def rmed() -> Strategy:
    """RMED1 (Komiyama and others, COLT 2015): each model that may be unbeaten takes its turn.

    It meets the leader, if that has beaten it, and else its worst opponent. In the paper an
    unbeaten leader meets itself, which costs no regret. Here that would waste a vote.
    """
    return Strategy(
        name="rmed",
        prepare=Pairs.of,
        init=_init,
        score=_score,
        update=_update,
        reserve=_reserve,
        recommend=_recommend,
        takes_votes=True,
    )


def divergences(tally: Tally) -> jax.Array:
    """[K] How strongly the votes speak against each model being unbeaten."""
    shares = tally.shares
    from_even = xlogy(shares, 2 * shares) + xlogy(1 - shares, 2 * (1 - shares))
    return (tally.votes * from_even * (shares < 0.5)).sum(axis=1)


def _init(pairs: Pairs, params: Params, key: jax.Array) -> State:
    return State(Tally.of(pairs), jax.random.randint(key, (), 0, len(pairs.differing), jnp.int32))


def _waits(state: State) -> jax.Array:
    """[K] How many turns away each model is. Those that are out of the running come last."""
    against, size = divergences(state.tally), len(state.tally.wins)
    threshold = jnp.log(state.tally.votes.sum() / 2 + 1) + _PATIENCE * size**1.01
    places = (jnp.arange(size, dtype=jnp.int32) - state.turn - 1) % size
    return places + size * (against - against.min() > threshold)


def _score(pairs: Pairs, params: Params, state: State) -> jax.Array:
    tally, size = state.tally, len(state.tally.wins)
    is_leader = jnp.arange(size) == divergences(tally).argmin()
    of_opponent = 2 * (is_leader & (tally.shares <= 0.5)) - tally.shares
    is_new = tally.votes + tally.waiting == 0
    return jnp.where(is_new, 4, of_opponent - 4 * _waits(state)[:, None])


def _update(
    pairs: Pairs, params: Params, state: State, query: jax.Array, share: jax.Array
) -> State:
    return State(state.tally.with_vote(pairs, query, share), _waits(state).argmin().astype("int32"))


def _reserve(pairs: Pairs, params: Params, state: State, query: jax.Array) -> State:
    return State(state.tally.awaiting(pairs, query), _waits(state).argmin().astype("int32"))


def _recommend(pairs: Pairs, params: Params, state: State) -> jax.Array:
    return -divergences(state.tally)
