"""Query by committee: the items on which the models' votes are most divided (§3.2.1)."""

import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.sampling import as_prepared


def qbc_entropy() -> Strategy:
    """The highest entropy of the vote shares (eq. 3.15)."""
    return Strategy(name="qbc_entropy", prepare=vote_entropy, order=as_prepared)


def qbc_margin() -> Strategy:
    """The smallest lead of the first class over the second (eq. 3.14)."""
    return Strategy(name="qbc_margin", prepare=_closeness, order=as_prepared)


def qbc_least_confidence() -> Strategy:
    """The smallest share for the first class (eq. 3.16)."""
    return Strategy(name="qbc_least_confidence", prepare=_dissent, order=as_prepared)


def vote_entropy(pool: Pool) -> np.ndarray:
    shares = pool.vote_shares
    return -(shares * np.log(shares.clip(min=1e-300))).sum(axis=1)


def _closeness(pool: Pool) -> np.ndarray:
    sizes = np.pad(pool.group_sizes, ((0, 0), (0, 1)))
    return (sizes[:, 1] - sizes[:, 0]) / sizes.sum(axis=1).clip(min=1)


def _dissent(pool: Pool) -> np.ndarray:
    return 1 - pool.vote_shares[:, 0]
