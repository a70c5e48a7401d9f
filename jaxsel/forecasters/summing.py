"""The one loop by which the forecasters add up their terms."""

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
