"""The test that a claim calls for, and a simulated attempt at it."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxsel.certainty.bets import Draw
from jaxsel.certainty.evidence import Evidence, testable
from jaxsel.certainty.on_pool import PoolTest
from jaxsel.certainty.on_population import Order, PopulationTest
from jaxsel.certainty.sequential import SequentialTest
from jaxsel.core.claim import Claim


def attempt_at(
    evidence: Evidence,
    candidate: int,
    claim: Claim,
    *,
    settled: np.ndarray,
    draws: Sequence[Draw] = (),
    number: int = 1,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> SequentialTest:
    """`settled` says whether each query had been asked for when the attempt began."""
    if claim.scope == "pool":
        return PoolTest(testable(evidence), candidate, claim, number, settled, draws)
    if claim.scope == "expected":
        order = Order.with_few_looks(evidence.num_items, [seed, 2, number])
    else:
        groups = np.arange(evidence.num_items) if groups is None else groups
        order = Order.of(groups, [seed, 2, number])
    return PopulationTest(testable(evidence), candidate, claim, number, draws, order)


def play(
    evidence_of: Callable[[np.ndarray], Evidence],
    candidate: int,
    claim: Claim,
    *,
    settled: np.ndarray,
    key: jax.Array,
    batch: int,
) -> tuple[SequentialTest, int]:
    """Simulates a first attempt to its end, and counts the answers that it asks for.

    `evidence_of` takes whether each query was asked for. One without an answer plays a skip.
    """
    draws, asked = list[Draw](), settled.copy()
    while True:
        test = attempt_at(evidence_of(asked), candidate, claim, settled=settled, draws=draws)
        undrawn, batch_key = test.drawable.copy(), jax.random.fold_in(key, len(draws))
        undrawn[test.draws.item] = False
        if test.is_decided or not (more := test.draw(undrawn, batch_key, batch)):
            return test, int((asked & ~settled).sum())
        draws += more
        for draw in more:
            asked[test.evidence.queries_for(candidate, draw)] = True
