"""How a confirmation will probably go on. This is advice, and no guarantee rests on it."""

import numpy as np

from jaxsel.certainty.confirmation import STAKES, Attempt, Bets, null_ceiling
from jaxsel.certainty.evidence import Gains

_SHARES = np.geomspace(1e-4, 0.999, 160)
"""The shares of a rival's undrawn items at which its wealth is worked out."""


def margins(attempt: Attempt, bets: Bets, mean_gains: np.ndarray) -> np.ndarray:
    """[K, draws] How far the undrawn items' mean gain lies above what the hypothesis allows."""
    return mean_gains - np.asarray(null_ceiling(attempt, bets))[:, None]


def shares_to_draw(attempt: Attempt, bets: Bets, margin: np.ndarray, seen: Gains) -> np.ndarray:
    """[K] The share of each rival's undrawn items after which it should be rejected.

    With n undrawn items, whose gains have this margin m and variance v, a stake λ has multiplied
    the wealth after a share f by about exp(−λ·n·m·ln(1 − f) − λ²·n·v·f/2). The logarithm comes
    from drawing without replacement: each win leaves the hypothesis less room. The variance is that
    of the gains that were `seen`.
    """
    from scipy.special import logsumexp  # which is slow to import

    span, seen_span = attempt.gains.span, seen.span.astype(float)
    # One label's worth of the most that the variance can be keeps it above zero.
    unit = span.sum(axis=0, dtype=float).clip(min=1e-30) / (span > 0).sum(axis=0).clip(min=1)
    squares = np.square(seen.at_worst) / seen_span.clip(min=1e-30)
    variance = (squares.sum(axis=0) + unit) / (seen_span.sum(axis=0) + unit)
    stakes = STAKES / (1 + np.asarray(null_ceiling(attempt, bets))).clip(min=0.1)[:, None]
    drift = stakes * (bets.undrawn / unit * margin)[:, None]
    drag = stakes**2 * (bets.undrawn / unit * variance)[:, None] / 2
    shares = _SHARES[:, None, None]
    log_wealth = bets.log_wealth - drift * np.log1p(-shares) - drag * shares
    is_rich = logsumexp(log_wealth, axis=2, b=attempt.level / STAKES.size) >= 0
    return np.where(is_rich.any(axis=0), _SHARES[is_rich.argmax(axis=0)], 1)


def chances_of_draw(span: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """[n] The chance that each item is drawn, if these shares [K] of each rival's items are."""
    return ((span > 0) * shares.astype(np.float32)).max(axis=1, initial=0)
