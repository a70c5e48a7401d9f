"""Variance minimisation (Matsuura and Hara, 2023), as a baseline of arXiv 2410.13609.

Items are drawn with probability proportional to Σ_y p(y)·Σ_{j<k} |loss_j(y) − loss_k(y)|, where p
is the vote shares. If n of the K models predict y, the inner sum is n·(K − n).
"""

import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.sampling import draw_by_weight

_FLOOR = 0.01


def vma() -> Strategy:
    """Samples the items whose labels are expected to separate the most pairs of models."""
    return Strategy(name="vma", prepare=weights, order=draw_by_weight)


def weights(pool: Pool) -> np.ndarray:
    sizes, num_models = pool.group_sizes, pool.predictions.shape[1]
    return (pool.vote_shares * sizes * (num_models - sizes)).sum(axis=1) + _FLOOR
