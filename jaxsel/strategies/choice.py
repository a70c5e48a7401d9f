"""Turning scores into a choice, the same way for every strategy and driver."""

import chex
import jax
import jax.numpy as jnp

ROUNDING = 4e-6
"""Scores this close, relative to the highest, are tied: float32 products differ in their last
bits with the shapes around them, and those bits must not decide anything."""


def choose(scores: jax.Array, priority: jax.Array) -> jax.Array:
    """The index of the highest score. Among ties, the one with the highest priority.

    Args:
        scores: [n] With -inf for what must not be chosen.
        priority: [n] A random permutation of 0 … n - 1.
    """
    chex.assert_equal_shape([scores, priority])
    # Two plain maxima cost XLA's CPU backend a fraction of one argmax.
    top = scores.max()
    tied = scores >= top - ROUNDING * jnp.abs(top)
    return jnp.argmax(priority == jnp.where(tied, priority, -1).max())
