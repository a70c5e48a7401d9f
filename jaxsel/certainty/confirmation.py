"""Confirmed: wrong with probability at most δ, whatever the labels and whenever one looks.

The candidate is frozen. For each rival we bet against the hypothesis "it finishes more than the
tolerance ahead", on items drawn at random, without replacement, from those where the two differ.
If the hypothesis is true, the wealth is a nonnegative supermartingale, and by Ville's inequality
it reaches 1/level with probability at most the level. Every rival must be rejected, so each gets
the whole level. Background: arXiv 2006.04347 and 2305.06884.

A simulation and a live selection take the same three steps: `start`, then `draw_batch` and
`settle` in turn. `start` and `settle` take NumPy and JAX arrays alike.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.certainty.certificate import cannot_win
from jaxsel.certainty.evidence import Gains
from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING

STAKES = np.array([0.05, 0.1, 0.2, 0.4, 0.8], np.float32)
"""The shares of the wealth that are bet. Each has an account, and the wealth is their mean."""

_TINY = 1e-30
_RICHEST = 80.0  # a larger logarithm would overflow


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
    lead, undrawn = _sum_over(~drawable, gain), _sum_over(drawable, span)
    log_wealth = 0 * lead[:, None] * STAKES
    return Bets(lead, undrawn, log_wealth, cannot_win(lead - undrawn, attempt.tolerance))


def draw(span: Array, drawable: Array, undrawn: Array, is_open: Array, key: jax.Array) -> Draw:
    """Draws an item in proportion to the largest share that it has of an open rival's span."""
    span = span.astype(jnp.float32)
    per_span = jnp.where(is_open & (undrawn > 0), 1 / undrawn.clip(min=_TINY), 0)
    weight = (span * per_span).max(axis=1) * drawable
    # Two stages, since one cumulative sum over a large pool would round away the small weights.
    rows = jnp.pad(weight, (0, -weight.size % 128)).reshape(-1, 128)
    row_key, column_key = jax.random.split(key)
    row = jax.random.categorical(row_key, jnp.log(rows.sum(axis=1)))
    item = 128 * row + jax.random.categorical(column_key, jnp.log(rows[row]))

    least = jnp.where((span > 0) & drawable[:, None], weight[:, None] / span, jnp.inf).min(axis=0)
    found = weight[item] > 0
    scale = jnp.where(found & is_open & (span[item] > 0), span[item] * least / weight[item], 0)
    return Draw(jnp.where(found, item, MISSING).astype(jnp.int32), scale)


@functools.partial(jax.jit, static_argnames="size")
def draw_batch(
    span: Array, drawable: Array, is_open: Array, key: jax.Array, size: int
) -> tuple[Array, Draw]:
    """The items that remain drawable, and [size] draws for one set of open rivals."""

    def draw_one(carry: tuple[Array, Array], key: jax.Array) -> tuple[tuple, Draw]:
        drawable, undrawn = carry
        drawn = draw(span, drawable, undrawn, is_open, key)
        undrawn -= (span[drawn.item] * (drawn.item != MISSING)).astype(jnp.float32)
        return (drawable & (jnp.arange(drawable.size) != drawn.item), undrawn), drawn

    first = drawable, _sum_over(drawable, span)
    (drawable, _), draws = jax.lax.scan(draw_one, first, jax.random.split(key, size))
    return drawable, draws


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
    is_rich = xp.exp(log_wealth.clip(max=_RICHEST)).mean(axis=2) * attempt.level >= 1
    is_rejected = (is_rich | cannot_win(lead - undrawn, attempt.tolerance)).any(axis=0)
    return Bets(lead[-1], undrawn[-1], log_wealth[-1], bets.rejected | is_rejected)


def null_ceiling(attempt: Attempt, bets: Bets) -> Array:
    """[K] The highest mean gain per span of the undrawn items, if a rival is too far ahead."""
    shortfall = -attempt.tolerance - attempt.resolution - bets.lead
    return (shortfall / bets.undrawn.clip(min=_TINY)).clip(-2, 1e9)


@functools.partial(jax.jit, static_argnames="batch")
def run_to_end(
    attempt: Attempt, drawable: Array, key: jax.Array, batch: int = 1
) -> tuple[Array, Array]:
    """Whether the attempt confirms its candidate, and how many labels it asks for.

    The gains must be known in advance, as in a simulation. An unlabelled item plays a skip.
    """
    span = attempt.gains.span

    def goes_on(carry: tuple[Bets, Array, Array]) -> Array:
        bets, drawable, _ = carry
        return (~bets.rejected & (_sum_over(drawable, span) > 0)).any()

    def one_batch(carry: tuple[Bets, Array, Array]) -> tuple[Bets, Array, Array]:
        bets, drawable, spent = carry
        batch_key = jax.random.fold_in(key, spent)
        drawable, draws = draw_batch(span, drawable, ~bets.rejected, batch_key, batch)
        spent += (draws.item != MISSING).sum(dtype=jnp.int32)
        return settle(attempt, bets, draws), drawable, spent

    first = start(attempt, drawable), drawable, jnp.int32(0)
    bets, _, spent = jax.lax.while_loop(goes_on, one_batch, first)
    return bets.rejected.all(), spent


def _sum_over(items: Array, values: Array) -> Array:
    precision = np.float64 if isinstance(values, np.ndarray) else jnp.float32
    return (items[:, None] * values).sum(axis=0, dtype=precision)
