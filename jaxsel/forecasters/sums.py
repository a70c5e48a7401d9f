"""How the forecasters add up their terms."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

in_lockstep = jax.make_user_context(default_value=False)
"""Whether all pools step together, as on an accelerator, where a few large operations are best."""


def sum_of(term: Callable[[Any], Any], count: int, needed: jax.Array | None = None) -> Any:
    """term(0) + … + term(count - 1), where a term is a pytree of arrays.

    On a CPU, XLA runs a loop over matrices faster than the same work on one 3-D array. The loop
    leaves out the terms past the `needed` ones, which must be zero.
    """
    if in_lockstep.value:
        return jax.tree.map(lambda terms: terms.sum(axis=0), jax.vmap(term)(jnp.arange(count)))
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, jnp.int32(0)))
    end = count if needed is None else needed
    return jax.lax.fori_loop(0, end, lambda i, sums: jax.tree.map(jnp.add, sums, term(i)), zeros)


def second_moment(weights: jax.Array, x: jax.Array) -> jax.Array:
    """[D, D] Σ weight · x ⊗ x over the columns of x [D, n]."""
    return (weights * x) @ x.T


def sum_by_class(terms: jax.Array, classes: jax.Array, num_classes: int) -> jax.Array:
    """[K, C] Adds each of the terms [K, P] to its class.

    An accelerator scatters in any order, which changes a sum of floats but not one of integers. So
    the terms are counted in billionths of their row's total.
    """
    unit = jnp.abs(terms).sum(axis=1, keepdims=True).clip(min=1e-20) / 2**30
    counts, rows = jnp.zeros((len(terms), num_classes), jnp.int32), jnp.arange(len(terms))[:, None]
    return unit * counts.at[rows, classes].add(jnp.round(terms / unit).astype(jnp.int32))
