"""Active Comparison of Prediction Models (Sawade et al., 2012; §3.2.2 of the thesis).

Items are drawn with probability proportional to the sum, over pairs of models j and k, of

    √ Σ_y p(y)·(loss_j(y) − loss_k(y) − Δ_jk)²,

where p is the vote shares and Δ the difference of the estimated risks. With a_j the share of the
class that j predicts, the sum over classes is Δ² where j and k agree, and otherwise

    Δ² + a_j + a_k + 2Δ·(a_j − a_k).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.strategies.contract import Params, Strategy
from jaxsel.strategies.sampling import draw_by_weight


class Backing(NamedTuple):
    groups: np.ndarray  # [K, N]
    shares: np.ndarray  # [K, N] the vote share of each model's prediction
    risks: np.ndarray  # [K]


def amc() -> Strategy:
    """Samples the items that best separate the models' estimated risks."""
    return Strategy(name="amc", prepare=prepare, order=order)


def prepare(pool: Pool) -> Backing:
    shares = np.take_along_axis(pool.vote_shares, pool.groups, axis=1) * (pool.groups >= 0)
    risks = (1 - shares).mean(axis=0) / pool.num_classes  # eq. 3.17 has this extra division
    return Backing(pool.groups.T, shares.T.astype(np.float32), risks.astype(np.float32))


def weights(backing: Backing) -> jax.Array:
    """[N] Eq. 3.20, up to a factor."""

    def add_pairs(total: jax.Array, model: Backing) -> tuple[jax.Array, None]:
        delta = (model.risks - backing.risks)[:, None]
        differing = model.shares + backing.shares + 2 * delta * (model.shares - backing.shares)
        squares = delta**2 + jnp.where(model.groups == backing.groups, 0, differing)
        return total + jnp.sqrt(squares.clip(min=0)), None

    return jax.lax.scan(add_pairs, jnp.zeros_like(backing.shares), backing)[0].sum(axis=0)


def order(backing: Backing, params: Params, key: jax.Array) -> jax.Array:
    return draw_by_weight(weights(backing), params, key)
