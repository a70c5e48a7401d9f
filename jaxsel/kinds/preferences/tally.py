"""The votes so far, as every strategy on preferences keeps them: by pair of models."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import Pool

_PRIOR_VOTES = 4  # spread over the strata, so that a small one without a vote costs little


class Pairs(NamedTuple):
    firsts: Array | None  # [N, K] the first model with each output, if any output is shared
    differing: Array  # [K, K] the items on which two models' outputs differ
    sharing: Array  # [K, K] those among them on which a third model has one of the two outputs
    earlier: Array  # [2, K, K] wins and ties that are about no item of the pool

    @classmethod
    def of(cls, pool: Pool) -> Self:
        firsts, (num_items, size) = pool.predictions, pool.predictions.shape
        differing, sharing = num_items * (1 - np.eye(size)), np.zeros((size, size))
        if pool.shares_outputs:
            differing = np.array([(firsts != own[:, None]).sum(axis=0) for own in firsts.T])
            is_alone = np.array(
                [(firsts == own[:, None]).sum(axis=1) == 1 for own in firsts.T], float
            )
            sharing = (differing - is_alone @ is_alone.T).clip(min=0)
        earlier = np.zeros((2, size, size)) if pool.tally is None else pool.tally
        return cls(
            firsts.astype(np.int32) if pool.shares_outputs else None,
            differing.astype(np.float32),
            sharing.astype(np.float32),
            earlier.astype(np.float32),
        )

    def added(self, table: jax.Array, query: jax.Array, left: Array, right: Array) -> jax.Array:
        """[K, K] With an amount for each side, wherever a query sets two models side by side."""
        size = len(table)
        row, first, second = query // size**2, query // size % size, query % size
        if self.firsts is None:
            return table.at[first, second].add(left).at[second, first].add(right)
        are_shown = jnp.outer(self.firsts[row] == first, self.firsts[row] == second)
        return table + left * are_shown + right * are_shown.T


class Tally(NamedTuple):
    """Each is [K, K]."""

    wins: jax.Array  # of the row over the column, a tie counting half
    ties: jax.Array
    waiting: jax.Array  # votes that are on their way
    shared_wins: jax.Array  # from votes that several pairs have in common

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        wins, ties = jnp.asarray(pairs.earlier)
        return cls(wins + ties / 2, ties, jnp.zeros_like(ties), jnp.zeros_like(ties))

    @property
    def votes(self) -> jax.Array:
        return self.wins + self.wins.T

    @property
    def shares(self) -> jax.Array:
        return jnp.where(self.votes > 0, self.wins / self.votes.clip(min=1), 0.5)

    def with_vote(self, pairs: Pairs, query: jax.Array, share: jax.Array) -> "Tally":
        is_tie = (share == 0.5).astype(jnp.float32)
        wins = pairs.added(self.wins, query, share, 1 - share)
        ties, shared_wins = pairs.added(self.ties, query, is_tie, is_tie), self.shared_wins
        if pairs.firsts is not None:
            is_shared = (wins - self.wins).sum() > 1.5  # each pair adds one
            shared_wins += is_shared * (wins - self.wins)
        return Tally(wins, ties, self.waiting, shared_wins)

    def balanced(self, pairs: Pairs) -> "Tally":
        """What the votes are worth as a fair sample of each pair's items.

        A pair also gets the votes that were asked for another with the same outputs, and those
        say nothing of its other items. So items with and without shared outputs are two strata.
        """
        if pairs.firsts is None:
            return self
        earlier = Tally.of(pairs)
        wins = jnp.stack([self.wins - earlier.wins - self.shared_wins, self.shared_wins])
        votes = wins + wins.mT
        sizes = jnp.stack([pairs.differing - pairs.sharing, pairs.sharing])
        weights = sizes / pairs.differing.clip(min=1)
        variance = (weights**2 / (votes + _PRIOR_VOTES * weights).clip(min=1e-6)).sum(axis=0)
        worth = (1 / variance.clip(min=1e-9) - _PRIOR_VOTES).clip(0, votes.sum(axis=0))
        share = (weights * jnp.where(votes > 0, wins / votes.clip(min=1), 0.5)).sum(axis=0)
        ties = (self.ties - earlier.ties) * worth / votes.sum(axis=0).clip(min=1)
        return self._replace(wins=earlier.wins + worth * share, ties=earlier.ties + ties)

    def awaiting(self, pairs: Pairs, query: jax.Array) -> "Tally":
        one = np.float32(1)
        return self._replace(waiting=pairs.added(self.waiting, query, one, one))
