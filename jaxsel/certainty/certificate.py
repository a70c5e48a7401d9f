"""Certain: no labels of the remaining items could put a rival beyond the tolerance."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from jaxsel.data.pool import MISSING


class Standing(NamedTuple):
    """The candidate against each of the K models."""

    lead: jax.Array  # [K] on the labelled items
    threats: jax.Array  # [K] unlabelled items on which that model could still gain

    def is_safe(self, tolerance: jax.Array | int) -> jax.Array:
        """[K] Whether that model can no longer finish more than the tolerance ahead."""
        return self.lead + tolerance >= self.threats


def standing(predictions: jax.Array, labels: jax.Array, candidate: jax.Array | int) -> Standing:
    """From predictions [N, K] and labels [N], with MISSING for an item without one."""
    chex.assert_equal_shape_prefix([predictions, labels], 1)
    labelled = (labels != MISSING)[:, None]
    hits = jnp.sum(labelled & (predictions == labels[:, None]), axis=0)
    differs = (predictions != predictions[:, candidate, None]) & (predictions != MISSING)
    return Standing(hits[candidate] - hits, jnp.sum(differs & ~labelled, axis=0))


def is_certain(
    predictions: jax.Array, labels: jax.Array, candidate: jax.Array | int, tolerance: int
) -> jax.Array:
    return standing(predictions, labels, candidate).is_safe(tolerance).all()
