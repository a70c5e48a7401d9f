"""Drawing the items of a confirmation, each by how much it can move the bets that are open."""

import functools

import jax
import jax.numpy as jnp

from jaxsel.certainty.bets import Attempt, Bets, Draw, settle, start, sum_over
from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING

_TINY = 1e-30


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

    first = drawable, sum_over(drawable, span)
    (drawable, _), draws = jax.lax.scan(draw_one, first, jax.random.split(key, size))
    return drawable, draws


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
        return (~bets.rejected & (sum_over(drawable, span) > 0)).any()

    def one_batch(carry: tuple[Bets, Array, Array]) -> tuple[Bets, Array, Array]:
        bets, drawable, spent = carry
        batch_key = jax.random.fold_in(key, spent)
        drawable, draws = draw_batch(span, drawable, ~bets.rejected, batch_key, batch)
        spent += (draws.item != MISSING).sum(dtype=jnp.int32)
        return settle(attempt, bets, draws), drawable, spent

    first = start(attempt, drawable), drawable, jnp.int32(0)
    bets, _, spent = jax.lax.while_loop(goes_on, one_batch, first)
    return bets.rejected.all(), spent
