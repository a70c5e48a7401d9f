"""The intervals hold the true value as often as they claim, on simulated scores."""

import numpy as np
import pytest
from scipy import stats

from experiments.audits import SCORES, audit_coverage, bias_coverage, samplers_coverage
from jaxsel.core import intervals
from jaxsel.trials.audit import compare
from jaxsel.trials.benchmarks import Benchmark


@pytest.mark.parametrize("scores", ["normal", "log-normal", "20% fail"])
@pytest.mark.parametrize("sizes", [(10, 10), (4,) * 6])
def test_the_audits_means_and_lead(scores, sizes):
    assert min(audit_coverage(SCORES[scores], sizes, runs=150).values()) >= 0.95


def test_the_lead_of_a_noisy_variant_that_was_picked_from_many():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(150):
        scores_of = {f"noisy {n}": rng.normal(0, 1, 200) for n in range(15)}
        scores_of["steady"] = rng.normal(0.13, 0.001, 2000)
        ranked = dict(sorted(scores_of.items(), key=lambda group: -group[1].mean()))
        lead = compare(ranked, adaptive=False, confidence=0.8)
        truth = 0.13 * ((lead.leader == "steady") - (lead.rival == "steady"))
        covered += lead.interval[0] <= truth <= lead.interval[1]
    assert covered >= 0.8 * 150


def test_the_measures_of_samplers():
    rng = np.random.default_rng(0)
    groups = np.arange(200) % 3 > 0
    scores = groups - rng.lognormal(size=200)
    table = Benchmark.of("skewed", "simulated", [np.arange(200)], groups, scores)
    assert min(samplers_coverage(table, trials=16, repetitions=20, runs=150).values()) >= 0.95


@pytest.mark.parametrize("scores", ["normal", "exponential"])
def test_the_margin_over_five_seeds(scores):
    assert bias_coverage(SCORES[scores], seeds=5, runs=400) >= 0.95


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_shares_and_means_of_zeros_and_ones_get_scipys_exact_interval(hits):
    happened, exact = np.arange(20) < hits, stats.binomtest(hits, 20).proportion_ci()
    assert intervals.of_share(happened, 0.95)[1:] == pytest.approx(exact)
    mean = intervals.of_mean(happened.astype(float), (hits / 20, 1 - hits / 20), 0.95)
    assert mean.high == pytest.approx(exact.high)
