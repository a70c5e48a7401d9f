"""Query by committee with density and diversity (Kee et al., 2018; §3.2.4 of the thesis).

An item's utility is (1 − γ − β)·vote entropy + γ·density + β·diversity, each scaled to [0, 1].
Density is the mean cosine similarity to the nearest neighbours, and diversity the cosine distance
to the nearest labelled item. Eq. 3.25 prints a similarity there, against its own text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.errors import InputError
from jaxsel.strategies.committee import vote_entropy
from jaxsel.strategies.contract import Params, Strategy, sweep

_NEIGHBOURS = 10
_FARTHEST = 2.0


class Items(NamedTuple):
    directions: np.ndarray  # [N, any] embeddings of unit length
    entropy: np.ndarray  # [N]
    density: np.ndarray  # [N]
    farthest: np.ndarray  # [N] the distance before any label, and 0 for padding


def qdd(beta: float | Sequence[float] = 1 / 3, gamma: float | Sequence[float] = 1 / 3) -> Strategy:
    """Weighs diversity by `beta` and density by `gamma`. It needs the items' embeddings."""
    betas, gammas = sweep("beta", beta), sweep("gamma", gamma)
    if not (min(betas + gammas) >= 0 and max(betas) + max(gammas) <= 1):
        raise InputError("beta and gamma must be at least 0, and add up to at most 1.")
    return Strategy(
        name="qdd",
        prepare=prepare,
        init=init,
        score=score,
        update=update,
        reserve=reserve,
        settings={"beta": betas, "gamma": gammas},
        needs=("embeddings",),
    )


def prepare(pool: Pool) -> Items:
    assert pool.embeddings is not None
    embeddings = pool.embeddings.astype(np.float32)
    directions = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-30)
    # An item is its own nearest neighbour, which adds the same to every density.
    count = min(_NEIGHBOURS + 1, len(directions))
    density = [
        np.partition(block @ directions.T, -count)[:, -count:].sum(axis=1)
        for block in np.array_split(directions, 1 + len(directions) // 1000)
    ]
    return Items(
        directions,
        entropy=_to_unit_range(vote_entropy(pool)),
        density=_to_unit_range(np.concatenate(density)),
        farthest=np.full(len(directions), _FARTHEST, np.float32),
    )


def init(items: Items, params: Params, key: jax.Array) -> jax.Array:
    """[N] The state is each item's distance to the nearest labelled one."""
    return jnp.asarray(items.farthest)


def reserve(items: Items, params: Params, distance: jax.Array, item: jax.Array) -> jax.Array:
    similarity = jnp.matmul(items.directions, items.directions[item], precision="highest")
    return jnp.minimum(distance, 1 - similarity)


def update(
    items: Items, params: Params, distance: jax.Array, item: jax.Array, label: jax.Array
) -> jax.Array:
    return reserve(items, params, distance, item)


def score(items: Items, params: Params, distance: jax.Array) -> jax.Array:
    beta, gamma = params["beta"], params["gamma"]
    diversity = distance / distance.max().clip(min=1e-6)
    return (1 - gamma - beta) * items.entropy + gamma * items.density + beta * diversity


def _to_unit_range(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)
