import itertools

import jax
import numpy as np
import pytest

import jaxsel
from experiments import confirming
from jaxsel.certainty import draws
from jaxsel.certainty.bets import Gains
from jaxsel.certainty.draws import run_to_end
from jaxsel.certainty.means import MeanEvidence
from jaxsel.kinds.classes.accuracy import Accuracy
from tests.helpers import mostly_thorough, simulated

TRAPS = confirming.traps()


@pytest.mark.parametrize("seed", range(10))
def test_certain_means_that_no_labelling_of_the_rest_could_undo_it(seed):
    rng = np.random.default_rng(seed)
    predictions, labels = rng.integers(-1, 3, (8, 3)), rng.integers(3, size=8)
    labels[:3] = -1
    endings = [np.r_[rest, labels[3:]] for rest in itertools.product(range(3), repeat=3)]
    hits = np.array([(predictions == ending[:, None]).sum(axis=0) for ending in endings])
    for candidate, tolerance in itertools.product(range(3), range(5)):
        holds = (hits.max(axis=1) - hits[:, candidate] <= tolerance).all()
        lead = MeanEvidence(Accuracy(), predictions, labels).final_lead(candidate)
        assert lead.is_certain(tolerance) == holds
        assert lead.is_tied.tolist() == (hits == hits[:, candidate, None]).all(axis=0).tolist()
        always_ahead = (hits - hits[:, candidate, None] > tolerance).all(axis=0)
        assert lead.is_refuted(tolerance) == always_ahead.any()


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name",
    mostly_thorough(TRAPS, "decoys on the candidate's wins", "a rival one item past the tolerance"),
)
def test_a_misleading_pool_is_seldom_confirmed(name):
    hits = (TRAPS[name].predictions == 0).sum(axis=0)
    assert hits[1] - hits[0] == confirming.TOLERANCE + 1
    assert confirming.wrongly_confirmed(TRAPS[name], 500) <= confirming.DELTA


@pytest.fixture
def uncached(monkeypatch):
    """Lets a test break a part of the confirmation, and see that in the compiled function."""
    jax.clear_caches()
    yield monkeypatch
    jax.clear_caches()


@pytest.mark.heavy
def test_the_decoys_expose_bets_that_ignore_the_chances_of_the_draw(uncached):
    draw = draws.draw

    def unscaled(*args):
        drawn = draw(*args)
        return drawn._replace(scale=1.0 * (drawn.scale > 0))

    uncached.setattr(draws, "draw", unscaled)
    assert confirming.wrongly_confirmed(TRAPS["decoys on the candidate's wins"], 100) > 0.3


@pytest.mark.heavy
def test_the_skips_expose_counting_them_as_ties(monkeypatch):
    gains = MeanEvidence.gains

    def lenient(evidence, candidate):
        span, at_worst = gains(evidence, candidate)
        return Gains(span, at_worst * evidence.is_labelled[:, None])

    monkeypatch.setattr(MeanEvidence, "gains", lenient)
    assert confirming.wrongly_confirmed(TRAPS["10% of the rival's wins are skipped"], 100) > 0.3


@pytest.mark.thorough
def test_ten_attempts_expose_giving_each_the_whole_level(monkeypatch):
    monkeypatch.setattr(confirming, "attempt_level", lambda delta, attempt: delta)
    assert confirming.wrongly_confirmed(TRAPS["ten attempts"], 500) > 2 * confirming.DELTA


def test_a_clear_winner_is_confirmed_long_before_it_is_certain():
    predictions = np.repeat([[0, 1], [1, 0]], [1400, 600], axis=0)
    attempt = confirming.attempt_on(predictions, np.zeros(2000, int), 0, tolerance=0, level=0.04)
    holds, spent = run_to_end(attempt, np.ones(2000, bool), jax.random.key(0))
    assert holds
    assert 5 < spent < 200


def test_the_engine_simulates_both_after_any_strategy():
    settings = {"realisations": 6, "confirm": True, "tolerance": 1}
    (row,) = jaxsel.simulate(simulated(items=300), "random", budget=300, **settings).summary()
    assert (row["confirm_share"], row["confirm_wrong"], row["certain_share"]) == (1, 0, 1)
    assert row["confirm_labels"] == 0  # the budget labels everything
    assert 100 < row["certain_labels"] < 300


def test_the_engine_draws_labels_to_confirm_the_best_and_no_other():
    result = jaxsel.simulate(
        simulated(items=300), "random", budget=20, realisations=30, confirm=True
    )
    runs = result.runs["random"]
    candidates = runs.recommended[:, 0, -1]
    is_best = result.model_gaps[np.arange(30), candidates] == 0
    assert 5 < is_best.sum() < 30
    assert runs.confirmed[is_best, 0].tolist() == candidates[is_best].tolist()
    assert (runs.confirmed[~is_best] >= 0).sum() <= 1
    assert ((runs.confirm_labels > 20) & (runs.confirm_labels <= 280)).all()
