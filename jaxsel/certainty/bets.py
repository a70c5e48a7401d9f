"""Confirmed: wrong with probability at most δ, whatever the labels and whenever one looks.

The candidate is frozen. For each rival we bet against the hypothesis "it finishes more than the
tolerance ahead", on items drawn at random, without replacement, from those where the two differ.
If the hypothesis is true, the wealth is a nonnegative supermartingale, and by Ville's inequality
it reaches 1/level with probability at most the level. Every rival must be rejected, so each gets
the whole level. Background: arXiv 2006.04347 and 2305.06884.

A simulation and a live selection take the same three steps: `start`, then `draws.draw_batch`
and `settle` in turn. `start` and `settle` take NumPy and JAX arrays alike.
"""

from typing import NamedTuple

import numpy as np

from jaxsel.certainty.certificate import cannot_win
from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING

STAKES = np.array([0.05, 0.1, 0.2, 0.4, 0.8], np.float32)
"""The shares of the wealth that are bet. Each has an account, and the wealth is their mean."""

_TINY = 1e-30
_RICHEST = 80.0  # a larger logarithm would overflow


class Gains(NamedTuple):
    span: np.ndarray  # [N, J] how far an item's term can lie from zero, whatever the label
    at_worst: np.ndarray  # [N, J] the term, or minus the span on an item without a label


class Attempt(NamedTuple):
    """What stays fixed while one candidate is tested."""

    gains: Gains  # an unanswered item counts as lost, or answers could be withheld to win the test
    tolerance: Array | float
    resolution: Array | float  # the least by which a rival can exceed the tolerance
    level: Array | float


class Draw(NamedTuple):
    """An item, and for each of the K rivals how much may be bet on it.

    The scale undoes the unequal chances of the draw. It is 0 for a rival that was not open, or
    that agrees with the candidate there.
    """

    item: Array  # [] or MISSING, if no open rival has an undrawn disagreement
    scale: Array  # [K]


class Bets(NamedTuple):
    """The state of the test against each of the K rivals."""

    lead: Array  # [K] of the candidate, on the items that are no longer to be drawn
    undrawn: Array  # [K] the summed span of the items that are
    log_wealth: Array  # [K, stakes]
    rejected: Array  # [K]


def attempt_level(delta: float, attempt: int) -> float:
    """The share of δ for attempt 1, 2, …. However often one starts again, they sum to δ."""
    return 0.8 * delta if attempt == 1 else 0.2 * delta / 2 ** (attempt - 1)


def start(attempt: Attempt, drawable: Array) -> Bets:
    """Freezes the test. `drawable` [N] marks the items that have never been asked for."""
    span, gain = attempt.gains
    lead, undrawn = sum_over(~drawable, gain), sum_over(drawable, span)
    log_wealth = 0 * lead[:, None] * STAKES
    return Bets(lead, undrawn, log_wealth, cannot_win(lead - undrawn, attempt.tolerance))


def settle(attempt: Attempt, bets: Bets, draws: Draw) -> Bets:
    """Settles the bets in the order drawn, never in the order answered."""
    if not len(draws.item):
        return bets
    xp, is_drawn = bets.lead.__array_namespace__(), (draws.item != MISSING)[:, None]
    span, won = (
        (values[draws.item] * is_drawn).astype(bets.lead.dtype) for values in attempt.gains
    )
    lead, undrawn = bets.lead + won.cumsum(axis=0), bets.undrawn - span.cumsum(axis=0)
    ceiling = null_ceiling(attempt, bets._replace(lead=lead - won, undrawn=undrawn + span))
    payout = (1 + xp.where(span > 0, won, 0) / span.clip(min=_TINY)) / (1 + ceiling).clip(min=_TINY)
    profit = xp.where(ceiling > -1, draws.scale * (payout - 1), 0)
    log_wealth = bets.log_wealth + xp.log1p(profit[:, :, None] * STAKES).cumsum(axis=0)
    is_counted = cannot_win(lead - undrawn, attempt.tolerance)
    is_rejected = (is_rich(log_wealth, attempt.level) | is_counted).any(axis=0)
    return Bets(lead[-1], undrawn[-1], log_wealth[-1], bets.rejected | is_rejected)


def is_rich(log_wealth: Array, level: Array | float) -> Array:
    """Whether the accounts [..., stakes] have won enough to reject the hypothesis."""
    wealth = log_wealth.__array_namespace__().exp(log_wealth.clip(max=_RICHEST))
    return wealth.mean(axis=-1) * level >= 1


def null_ceiling(attempt: Attempt, bets: Bets) -> Array:
    """[K] The highest mean gain per span of the undrawn items, if a rival is too far ahead."""
    shortfall = -attempt.tolerance - attempt.resolution - bets.lead
    return (shortfall / bets.undrawn.clip(min=_TINY)).clip(-2, 1e9)


def sum_over(items: Array, values: Array) -> Array:
    precision = np.float64 if isinstance(values, np.ndarray) else np.float32
    return (items[:, None] * values).sum(axis=0, dtype=precision)
