"""What the two guarantees would cost, after any strategy's runs."""

import bisect
import dataclasses

import jax
import numpy as np

from jaxsel.certainty import confirmation
from jaxsel.certainty.sequential import evidence_for, play, testable
from jaxsel.data.pool import MISSING, only
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.measures import first_stops
from jaxsel.engine.results.result import Runs
from jaxsel.kinds.grades.evidence import GradeEvidence, play_grades

_LOOKS = 50  # at most, at an attempt that cannot be compiled


def with_guarantees(runs: Runs, realisations: Realisations) -> Runs:
    shape = runs.recommended.shape[:2]
    guarantee = _guarantee_on_grades if realisations.metric.is_graded else _guarantee
    found = np.array([guarantee(runs, realisations, run) for run in np.ndindex(*shape)])
    confirmed, spent, certain = found.T.reshape(3, *shape)
    return dataclasses.replace(
        runs, confirmed=confirmed, confirm_labels=spent, certain_labels=certain
    )


def _guarantee(runs: Runs, realisations: Realisations, run: tuple[int, ...]) -> tuple[int, ...]:
    """The confirmed model, the labels that confirming took, and the labels until certainty."""
    protocol, metric = realisations.protocol, realisations.metric
    assert runs.picks is not None
    picks, recommended = runs.picks[run], runs.recommended[run]
    (items, _, rng), labels = realisations.draw(run[0]), realisations.answered(run[0]).labels
    outputs = realisations.outputs(items)
    tolerance = protocol.tolerance_in_items

    def is_certain_after(count: int) -> bool:
        known = only(labels, np.isin(items, picks[:count]))
        lead = evidence_for(metric, outputs, known).final_lead(recommended[count])
        return bool(lead.is_certain(tolerance))

    start = _first_stop(runs, protocol, run)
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


def _guarantee_on_grades(
    runs: Runs, realisations: Realisations, run: tuple[int, ...]
) -> tuple[int, ...]:
    protocol, metric = realisations.protocol, realisations.metric
    assert runs.picks is not None
    picks, recommended = runs.picks[run], runs.recommended[run]
    items, grades, rng = realisations.draw(run[0])
    truth = GradeEvidence(metric, realisations.outputs(items), grades)
    cells = items[:, None] * truth.num_models + np.arange(truth.num_models)

    def is_certain_after(count: int) -> bool:
        known = GradeEvidence(metric, truth.outputs, only(grades, np.isin(cells, picks[:count])))
        return bool(known.final_lead(recommended[count]).is_certain(protocol.tolerance_in_items))

    start = _first_stop(runs, protocol, run)
    trial, spent = play_grades(
        truth,
        recommended[start],
        tolerance=protocol.tolerance_in_items,
        level=confirmation.attempt_level(1 - protocol.confidence, 1),
        settled=np.isin(cells, picks[:start]),
        key=jax.random.key(rng.integers(2**31)),
        batch=max(protocol.pool_size // _LOOKS, 1),
    )
    certain = bisect.bisect(range(protocol.budget + 1), False, key=is_certain_after)
    return recommended[start] if trial.is_confirmed else MISSING, spent, certain


def _first_stop(runs: Runs, protocol: Protocol, run: tuple[int, ...]) -> int:
    """Where confirming begins: at the run's first stop, or at the end of its budget."""
    if runs.confidence is None:
        return protocol.budget
    return int(first_stops(runs.confidence[run], protocol))
