"""What the two guarantees would cost, after any strategy's runs."""

import bisect
import dataclasses

import jax
import numpy as np

from jaxsel.certainty import confirmation
from jaxsel.certainty.trial import evidence_for, play, testable
from jaxsel.data.pool import MISSING, only
from jaxsel.engine.measures import first_stops
from jaxsel.engine.pools import Realisations
from jaxsel.engine.results import Runs

_LOOKS = 50  # at most, at an attempt that cannot be compiled


def with_guarantees(runs: Runs, realisations: Realisations) -> Runs:
    shape = runs.recommended.shape[:2]
    found = np.array([_guarantee(runs, realisations, run) for run in np.ndindex(*shape)])
    confirmed, spent, certain = found.T.reshape(3, *shape)
    return dataclasses.replace(
        runs, confirmed=confirmed, confirm_labels=spent, certain_labels=certain
    )


def _guarantee(runs: Runs, realisations: Realisations, run: tuple[int, ...]) -> tuple[int, ...]:
    """Confirms from the run's first stop, or from the end of its budget."""
    protocol, metric = realisations.protocol, realisations.metric
    assert runs.picks is not None
    picks, recommended = runs.picks[run], runs.recommended[run]
    items, labels, rng = realisations.draw(run[0])
    outputs = realisations.outputs(items)
    tolerance = protocol.tolerance_in_items

    def is_certain_after(count: int) -> bool:
        known = only(labels, np.isin(items, picks[:count]))
        lead = evidence_for(metric, outputs, known).final_lead(recommended[count])
        return bool(lead.is_certain(tolerance))

    start = protocol.budget
    if runs.confidence is not None:
        start = int(first_stops(runs.confidence[run], protocol))
    level = confirmation.attempt_level(1 - protocol.confidence, 1)
    candidate, drawable = recommended[start], ~np.isin(items, picks[:start])
    key = jax.random.key(rng.integers(2**31))
    evidence = testable(evidence_for(metric, outputs, labels))
    if direct := evidence.tolerant_gains(candidate, tolerance):
        attempt = confirmation.Attempt(*direct, metric.resolution, level)
        holds, spent = confirmation.run_to_end(attempt, drawable, key, protocol.batch)
    else:
        batch = max(protocol.batch, protocol.pool_size // _LOOKS)
        trial = play(
            metric,
            outputs,
            labels,
            candidate,
            tolerance=tolerance,
            level=level,
            drawable=drawable,
            key=key,
            batch=batch,
        )
        holds, spent = trial.is_confirmed, trial.draws.item.size
    certain = bisect.bisect(range(protocol.budget + 1), False, key=is_certain_after)
    return candidate if holds else MISSING, int(spent), certain
