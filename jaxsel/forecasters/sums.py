"""How the forecasters add up their terms."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def sum_of(term: Callable[[Any], Any], count: int | jax.Array) -> Any:
    """term(0) + … + term(count - 1), where a term is a pytree of arrays.

    XLA runs a loop over matrices many times faster than the same work on one 3-D array.
    """
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, jnp.int32(0)))
    return jax.lax.fori_loop(0, count, lambda i, sums: jax.tree.map(jnp.add, sums, term(i)), zeros)


def sum_by_class(terms: jax.Array, classes: jax.Array, num_classes: int) -> jax.Array:
    """[K, C] Adds each of the terms [K, P] to its class.

    An accelerator scatters in any order, which changes a sum of floats but not one of integers. So
    the terms are counted in billionths of their row's total.
    """
    unit = jnp.abs(terms).sum(axis=1, keepdims=True).clip(min=1e-20) / 2**30
    counts, rows = jnp.zeros((len(terms), num_classes), jnp.int32), jnp.arange(len(terms))[:, None]
    return unit * counts.at[rows, classes].add(jnp.round(terms / unit).astype(jnp.int32))
