"""Square roots of covariance matrices: all that the forecasters ask of LAPACK."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular


def _one_at_a_time_on_cpu(function: Callable[[jax.Array], Any]) -> Callable[[jax.Array], Any]:
    """Under `vmap`, a CPU takes one matrix after another, and an accelerator all at once.

    jaxlib shares a batch out over XLA's threads, and waits for them on one of those threads. Once
    every thread is waiting like that, none is left to do the work, and the process hangs.
    """

    @functools.wraps(function)
    def wrapped(matrix: jax.Array) -> Any:
        return jax.lax.platform_dependent(matrix, cpu=sequential_vmap(function), default=function)

    return wrapped


@_one_at_a_time_on_cpu
def root(covariance: jax.Array) -> jax.Array:
    """The lower triangle R for which R @ R.T is the covariance."""
    return jnp.linalg.cholesky(covariance)


@_one_at_a_time_on_cpu
def root_of_inverse(precision: jax.Array) -> jax.Array:
    """The upper triangle R for which R @ R.T is the inverse of the precision."""
    identity = jnp.eye(len(precision), dtype=precision.dtype)
    return solve_triangular(jnp.linalg.cholesky(precision), identity, lower=True).T


@_one_at_a_time_on_cpu
def _eigenvectors(covariance: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.linalg.eigh(covariance)


def power(covariance: jax.Array, exponent: float, floor: float = 0) -> jax.Array:
    """A symmetric power, since eigenvectors have arbitrary signs. `floor` drops the least ones."""
    values, vectors = _eigenvectors(covariance)
    is_kept = values > floor * values.max().clip(min=1e-3)
    roots = jnp.sqrt(jnp.where(is_kept, values, 1)) ** round(2 * exponent)
    return (vectors * jnp.where(is_kept, roots, 0)) @ vectors.T
