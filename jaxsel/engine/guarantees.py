"""What the two guarantees would cost, after any strategy's runs."""

import bisect
import dataclasses

import jax
import numpy as np

from jaxsel.certainty.attempts import play
from jaxsel.certainty.bets import Attempt, attempt_level
from jaxsel.certainty.draws import run_to_end
from jaxsel.certainty.evidence import counted, testable
from jaxsel.data.pool import MISSING
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.measures import first_stops
from jaxsel.engine.results.runs import Runs

_LOOKS = 50  # at most, at an attempt that cannot be compiled


def with_guarantees(runs: Runs, realisations: Realisations) -> Runs:
    shape = runs.recommended.shape[:2]
    found = np.array([_guarantee(runs, realisations, run) for run in np.ndindex(*shape)])
    confirmed, spent, certain = found.T.reshape(3, *shape)
    return dataclasses.replace(
        runs, confirmed=confirmed, confirm_labels=spent, certain_labels=certain
    )


def _guarantee(runs: Runs, realisations: Realisations, run: tuple[int, ...]) -> tuple[int, ...]:
    """The confirmed model, the answers that confirming took, and the answers until certainty."""
    protocol, claim = realisations.protocol, realisations.protocol.claim
    assert runs.picks is not None
    picks, recommended = runs.picks[run], runs.recommended[run]
    (items, _, rng), evidence_of = realisations.draw(run[0]), realisations.evidence(run[0])
    queries = realisations.queries.of_items(items).ravel()

    def is_certain_after(count: int) -> bool:
        evidence = counted(evidence_of(np.isin(queries, picks[:count])))
        return bool(evidence.final_lead(recommended[count]).is_certain(claim.tolerance))

    start = _first_stop(runs, protocol, run)
    candidate, settled = recommended[start], np.isin(queries, picks[:start])
    key, whole = jax.random.key(rng.integers(2**31)), testable(evidence_of(True))
    batch = 1 if whole.has_equal_spans else protocol.batch  # such a draw asks about all rivals
    can_compile = claim.scope == "pool" and not whole.has_equal_spans
    if can_compile and (direct := whole.tolerant_gains(candidate, claim.tolerance)):
        attempt = Attempt(*direct, whole.metric.resolution, attempt_level(1 - claim.confidence, 1))
        holds, spent = run_to_end(attempt, ~settled, key, batch)
    else:
        batch = max(batch, protocol.pool_size // _LOOKS)
        claim = dataclasses.replace(claim, candidates=whole.num_models)
        test, spent = play(evidence_of, candidate, claim, settled=settled, key=key, batch=batch)
        holds = test.is_confirmed
    certain = bisect.bisect(range(protocol.budget + 1), False, key=is_certain_after)
    return candidate if holds else MISSING, int(spent), certain


def _first_stop(runs: Runs, protocol: Protocol, run: tuple[int, ...]) -> int:
    """Where confirming begins: at the run's first stop, or at the end of its budget."""
    if runs.confidence is None:
        return protocol.budget
    return int(first_stops(runs.confidence[run], protocol))
