"""Turning scores into a choice, the same way for every strategy and driver."""

from typing import Any, NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np

ROUNDING = 4e-6
"""Scores this close, relative to the highest, are tied: float32 products differ in their last
bits with the shapes around them, and those bits must not decide anything."""

_LOWEST = -1e38


class Priority(NamedTuple):
    """Who wins a tie. Drawn at random, once for each pool."""

    rank: np.ndarray  # [n] a permutation of 0 … n - 1, as float32
    holder: np.ndarray  # [n] the index that holds each rank

    @classmethod
    def by(cls, lots: np.ndarray) -> Self:
        """The highest lot wins."""
        holder, rank = np.argsort(lots).astype(np.int32), np.empty(len(lots), np.float32)
        rank[holder] = np.arange(len(lots))
        return cls(rank, holder)

    def among(self, kept: Any, is_open: Any) -> Self:
        """The priority of these indices, numbered anew. Only open ones can win a tie."""
        rank = self.rank[kept]
        # Padding has rank 0, as has one real index, which must keep it.
        places = jnp.where(is_open, jnp.arange(len(kept), dtype=jnp.int32), 0)
        holder: Any = jnp.zeros_like(self.holder).at[rank.astype(jnp.int32)].max(places)
        return type(self)(rank, holder)


def choose(scores: jax.Array, priority: Priority, among: jax.Array | bool = True) -> jax.Array:
    """The index of the highest of the scores [n] that `among` [n] allows."""
    chex.assert_equal_shape([scores, priority.rank])
    scores = jnp.where(among, jnp.where(scores > _LOWEST, scores, _LOWEST), -jnp.inf)
    # Two maxima of floats cost XLA's CPU backend a fraction of one argmax.
    top = scores.max()
    tied = scores >= top * (1 - ROUNDING * jnp.sign(top))
    winner = jnp.where(tied, priority.rank, 0).max()
    return jnp.asarray(priority.holder)[winner.astype(jnp.int32)]
