"""What the two guarantees would cost, after any strategy's runs."""

import bisect
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.certainty import confirmation
from jaxsel.certainty.certificate import is_certain
from jaxsel.data.pool import MISSING
from jaxsel.engine.metrics import first_stops
from jaxsel.engine.pools import Realisations
from jaxsel.engine.results import Runs

_is_certain = jax.jit(is_certain)


@functools.partial(jax.jit, static_argnames="batch")
def confirm(
    predictions: jax.Array,
    labels: jax.Array,
    drawable: jax.Array,
    candidate: jax.Array,
    key: jax.Array,
    *,
    tolerance: int,
    level: float,
    batch: int = 1,
) -> tuple[jax.Array, jax.Array]:
    """Runs one attempt to its end. Returns whether it confirms, and the labels that it asks for.

    A label that is MISSING plays an item that is skipped.
    """
    differs = confirmation.disagreements(predictions, candidate)
    gain = confirmation.gains(predictions, labels, candidate)

    def goes_on(carry: tuple) -> jax.Array:
        test = carry[0]
        return (~test.rejected & (test.undrawn > 0)).any()

    def one_batch(carry: tuple) -> tuple:
        test, drawable, spent = carry
        batch_key = jax.random.fold_in(key, spent)
        drawable, draws = confirmation.draw_batch(
            differs, drawable, ~test.rejected, batch_key, batch
        )
        test = confirmation.replay(test, draws, differs, gain, tolerance, level)
        return test, drawable, spent + (draws.item != MISSING).sum()

    test = confirmation.start(differs, gain, drawable, tolerance)
    test, _, spent = jax.lax.while_loop(goes_on, one_batch, (test, drawable, jnp.int32(0)))
    return test.rejected.all(), spent


def with_guarantees(runs: Runs, realisations: Realisations) -> Runs:
    shape = runs.recommended.shape[:2]
    found = np.array([_guarantee(runs, realisations, run) for run in np.ndindex(*shape)])
    confirmed, spent, certain = found.T.reshape(3, *shape)
    return dataclasses.replace(
        runs, confirmed=confirmed, confirm_labels=spent, certain_labels=certain
    )


def _guarantee(runs: Runs, realisations: Realisations, run: tuple[int, ...]) -> tuple[int, ...]:
    """Confirms from the run's first stop, or from the end of its budget."""
    assert runs.picks is not None
    protocol, picks, recommended = realisations.protocol, runs.picks[run], runs.recommended[run]
    items, labels, rng = realisations.draw(run[0])
    predictions = jnp.asarray(realisations.collection.predictions[items])
    start = (
        protocol.budget if runs.confidence is None else first_stops(runs.confidence[run], protocol)
    )
    holds, spent = confirm(
        predictions,
        labels,
        ~np.isin(items, picks[:start]),
        recommended[start],
        jax.random.key(rng.integers(2**31)),
        tolerance=protocol.tolerance_in_items,
        level=confirmation.attempt_level(1 - protocol.confidence, 1),
        batch=protocol.batch,
    )

    def certain_after(count: int) -> bool:
        known = np.where(np.isin(items, picks[:count]), labels, MISSING)
        return bool(
            _is_certain(predictions, known, recommended[count], protocol.tolerance_in_items)
        )

    certain = bisect.bisect(range(protocol.budget + 1), False, key=certain_after)
    return recommended[start] if holds else MISSING, int(spent), certain
