"""The test about new items, against a literal transcription and on misleading populations."""

import numpy as np
import pytest

from experiments.claims import Population
from jaxsel.certainty.attempts import attempt_at
from jaxsel.core.claim import Claim
from jaxsel.data.pool import MISSING
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.registry import KINDS

ITEMS = 700


def passes(gains, groups, order, tolerance, level):
    """Five accounts bet on one group after another that the mean gain exceeds -tolerance."""
    largest = max(np.bincount(groups))
    wealth = dict.fromkeys([0.05, 0.1, 0.2, 0.4, 0.8], 1.0)
    for group in dict.fromkeys(groups[order]):
        profit = sum(gain + tolerance for gain in gains[groups == group])
        for stake in wealth:
            wealth[stake] *= 1 + stake * profit / (largest * (1 - tolerance))
        if np.mean(list(wealth.values())) >= 1 / level:
            return True
    return False


@pytest.mark.parametrize(("group_size", "candidates"), [(1, 1), (3, 1), (1, 21)])
def test_it_passes_when_a_literal_transcription_does(group_size, candidates):
    found, expected, groups = [], [], np.arange(ITEMS) // group_size
    for rng in map(np.random.default_rng, range(60)):
        is_wrong = rng.random((ITEMS, 2)) < [0.1, rng.uniform(0.08, 0.2)]
        labels = np.where(rng.random(ITEMS) < 0.02, MISSING, 0)
        evidence = KINDS["accuracy"].guarantees.evidence(
            Accuracy(scope="population"), is_wrong.astype(int), labels
        )
        claim = Claim(0.02 * ITEMS, 0.95, scope="population", candidates=candidates)
        test = attempt_at(evidence, 0, claim, settled=np.zeros(ITEMS, bool), groups=groups)
        gains = is_wrong[:, 1].astype(int) - is_wrong[:, 0]
        gains = np.where(labels == MISSING, -abs(gains), gains)
        level = 0.8 * 0.05 / max(candidates - 1, 1)
        expected.append(passes(gains, groups, test.order.items, 0.02, level))
        found.append(test.is_confirmed)
    assert found == expected
    assert 10 < sum(found) < 50


@pytest.mark.heavy
@pytest.mark.parametrize("metric", ["accuracy", "mae", "grade"])
def test_a_model_just_past_the_tolerance_is_seldom_confirmed(metric):
    population, rng = Population.under(metric), np.random.default_rng(1)

    def share_confirmed(tolerance, **options):
        tests = (population.test(rng, tolerance, **options) for _ in range(400))
        return np.mean([test.is_confirmed for test in tests])

    assert share_confirmed(0.999 * population.gap) <= 0.05
    assert share_confirmed(0.999 * population.gap, copies=5) <= 0.05
    assert share_confirmed(min(4 * population.gap, 99)) > 0.8
