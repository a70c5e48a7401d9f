"""Confirmed: wrong with probability at most δ, whatever the labels and whenever one looks.

The candidate is frozen. For each rival we bet against "it finishes more than the tolerance ahead",
on items drawn at random, without replacement, from those where the two differ. If that hypothesis
is true, the wealth is a nonnegative supermartingale, and by Ville's inequality it reaches 1/level
with probability at most the level. Every rival must be rejected, so each gets the whole level.
Background: arXiv 2006.04347 and 2305.06884.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import MISSING

_STAKES = np.array([0.05, 0.1, 0.2, 0.4, 0.8], np.float32)


class Draw(NamedTuple):
    """An item, and for each of the K rivals how much may be bet on it.

    The scale undoes the unequal chances of the draw. It is 0 for a rival that was not open, or
    that agrees with the candidate there.
    """

    item: jax.Array  # [] or MISSING, if no open rival has an undrawn disagreement
    scale: jax.Array  # [K]


class Test(NamedTuple):
    lead: jax.Array  # [K] of the candidate, with every unanswered item counted as lost
    undrawn: jax.Array  # [K] disagreements with the candidate
    log_wealth: jax.Array  # [K, stakes]
    rejected: jax.Array  # [K]


def attempt_level(delta: float, attempt: int) -> float:
    """The share of δ for attempt 1, 2, …. However often one starts again, they sum to δ."""
    return 0.8 * delta if attempt == 1 else 0.2 * delta / 2 ** (attempt - 1)


def disagreements(predictions: jax.Array, candidate: jax.Array | int) -> jax.Array:
    """[N, K] Where each model differs from the candidate."""
    return predictions != predictions[:, candidate, None]


def gains(predictions: jax.Array, labels: jax.Array, candidate: jax.Array | int) -> jax.Array:
    """[N, K] The candidate's gain over each model: 1, 0 or -1.

    An item without a label counts as lost, or answers could be withheld to win the test.
    """
    correct = (predictions == labels[:, None]).astype(jnp.int8)
    lost = -disagreements(predictions, candidate).astype(jnp.int8)
    return jnp.where((labels == MISSING)[:, None], lost, correct[:, candidate, None] - correct)


def start(differs: jax.Array, gain: jax.Array, drawable: jax.Array, tolerance: int) -> Test:
    """Freezes the test. `drawable` [N] marks the items that have never been asked for."""
    lead = jnp.where(drawable[:, None], 0, gain).sum(axis=0, dtype=jnp.int32)
    undrawn = (differs & drawable[:, None]).sum(axis=0, dtype=jnp.int32)
    return Test(lead, undrawn, jnp.zeros((lead.size, _STAKES.size)), lead + tolerance >= undrawn)


def draw(
    differs: jax.Array, drawable: jax.Array, undrawn: jax.Array, is_open: jax.Array, key: jax.Array
) -> Draw:
    """Draws an item in proportion to the largest 1/undrawn among the open rivals that differ."""
    urgency = jnp.where(is_open, 1 / undrawn.clip(min=1), 0)
    weight = jnp.where(differs, urgency, 0).max(axis=1) * drawable
    # Two stages, since one cumulative sum over a large pool would round away the small weights.
    rows = jnp.pad(weight, (0, -weight.size % 128)).reshape(-1, 128)
    row_key, column_key = jax.random.split(key)
    row = jax.random.categorical(row_key, jnp.log(rows.sum(axis=1)))
    item = 128 * row + jax.random.categorical(column_key, jnp.log(rows[row]))

    least = jnp.where(differs & drawable[:, None], weight[:, None], jnp.inf).min(axis=0)
    found = weight[item] > 0
    scale = jnp.where(found & is_open & differs[item], least / weight[item], 0)
    return Draw(jnp.where(found, item, MISSING), scale)


def draw_batch(
    differs: jax.Array, drawable: jax.Array, is_open: jax.Array, key: jax.Array, size: int
) -> tuple[jax.Array, Draw]:
    """[size] draws for one set of open rivals, and the items that remain drawable after them."""

    def one(carry: tuple[jax.Array, jax.Array], key: jax.Array) -> tuple[tuple, Draw]:
        drawable, undrawn = carry
        drawn = draw(differs, drawable, undrawn, is_open, key)
        undrawn -= differs[drawn.item] & (drawn.item != MISSING)
        return (drawable & (jnp.arange(drawable.size) != drawn.item), undrawn), drawn

    undrawn = (differs & drawable[:, None]).sum(axis=0, dtype=jnp.int32)
    (drawable, _), draws = jax.lax.scan(one, (drawable, undrawn), jax.random.split(key, size))
    return drawable, draws


def replay(
    test: Test, draws: Draw, differs: jax.Array, gain: jax.Array, tolerance: int, level: float
) -> Test:
    """Settles the bets in the order drawn, never in the order answered."""

    def bet(test: Test, drawn: Draw) -> tuple[Test, None]:
        counts = differs[drawn.item] & (drawn.item != MISSING)
        won = jnp.where(counts, gain[drawn.item], 0)
        # The most that the mean of the remaining gains can be, if the rival is too far ahead.
        ceiling = jnp.minimum(1, (-tolerance - 1 - test.lead) / test.undrawn.clip(min=1))
        payout = jnp.where(ceiling > -1, (1 + won) / (1 + ceiling), 1)
        log_wealth = test.log_wealth + jnp.log1p((drawn.scale * (payout - 1))[:, None] * _STAKES)
        lead, undrawn = test.lead + won, test.undrawn - counts
        rich = jnp.exp(log_wealth).mean(axis=1) * level >= 1
        rejected = test.rejected | rich | (lead + tolerance >= undrawn)
        return Test(lead, undrawn, log_wealth, rejected), None

    return jax.lax.scan(bet, test, draws)[0]
